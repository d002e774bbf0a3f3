#include "runtime/ops/movement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "backends/common/elements.h"
#include "backends/onednn/channels_last_reshape.h"
#include "backends/onednn/copy_planes.h"
#include "backends/onednn/families.h"
#include "backends/onednn/refusals.h"
#include "backends/onednn/strided_copy.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"

namespace ortolan::onednn {
namespace {

template <typename OpType>
absl::StatusOr<Kernel> CreateStrided(const OpType& op,
                                     const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RefuseStrings(request));
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        if (context.output(0).size() == 0) return Step{};
        const StridedView view = op.Source(context);
        const int64_t size = ElementSize(context.type(0));
        return Step{.run = [copy = StridedCopy(view.shape, view.strides, size),
                            offset = view.offset * size](RunContext& context) {
          copy.Run(context.input(0).data() + offset,
                   context.output(0).mutable_data(), context);
          return absl::OkStatus();
        }};
      }};
}

// One of the parts that lie side by side in each row of a whole tensor.
struct Part {
  // Null to leave the part alone.
  const std::byte* data;
  int64_t row_bytes;
};

// Copies the parts into the whole, or out of it.
template <bool kJoin, typename PartAt>
void CopyParts(const Tensor& whole, int64_t rows, int parts, PartAt part_at,
               RunContext& context) {
  const int64_t width = whole.byte_size() / rows;
  const auto copy = [&](IndexRange band, IndexRange columns) {
    int64_t start = 0;
    for (int i = 0; i < parts && start < columns.end; ++i) {
      const Part part = part_at(i);
      const int64_t begin = std::max(start, columns.begin);
      const int64_t end = std::min(start + part.row_bytes, columns.end);
      if (begin < end && part.data != nullptr) {
        std::byte* in_whole = whole.mutable_data() + band.begin * width + begin;
        std::byte* in_part = const_cast<std::byte*>(part.data) +
                             band.begin * part.row_bytes + begin - start;
        if (kJoin) {
          CopyUnits({{}, {band.size(), part.row_bytes, width}, end - begin},
                    in_part, in_whole);
        } else {
          CopyUnits({{}, {band.size(), width, part.row_bytes}, end - begin},
                    in_whole, in_part);
        }
      }
      start += part.row_bytes;
    }
  };
  if (rows % context.threads() != 0 && rows < 4 * context.threads()) {
    return context.ParallelRanges(
        CeilDiv(width, 64), CopyCost(rows * 64), [&](IndexRange lines, int) {
          copy({0, rows}, {lines.begin * 64, lines.end * 64});
        });
  }
  // A band of the whole stays in cache while each part visits it.
  const int64_t band = std::max<int64_t>(16384 / width, 1);
  context.ParallelRanges(
      rows, CopyCost(width) + parts, [&](IndexRange range, int) {
        for (int64_t row = range.begin; row < range.end; row += band)
          copy({row, std::min(row + band, range.end)}, {0, width});
      });
}

int64_t RowsBefore(const Tensor& tensor, int64_t axis) {
  return NumElements(
      ShapeView(tensor.shape()).first(AxisIndex(axis, tensor.rank())));
}

// Concat along the last axis.
void JoinRows(const RunContext& context, IndexRange rows) {
  const int64_t size = ElementSize(context.output(0).type());
  const int64_t width = context.output(0).dim(-1) * size;
  std::byte* to = context.output(0).mutable_data() + rows.begin * width;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (context.input(i).size() == 0) continue;
    const int64_t bytes = context.input(i).dim(-1) * size;
    CopyUnits({{}, {rows.size(), bytes, width}, bytes},
              context.input(i).data() + rows.begin * bytes, to);
    to += bytes;
  }
}

absl::StatusOr<Kernel> CreateConcat(const ConcatOp& op,
                                    const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RefuseStrings(request));
  Kernel kernel = SimpleKernel([&op](RunContext& context) {
    const Tensor& result = context.output(0);
    const int64_t rows = RowsBefore(result, op.axis);
    const int64_t size = ElementSize(result.type());
    const auto part_at = [&](int i) {
      return Part{context.input(i).data(),
                  context.input(i).size() / rows * size};
    };
    CopyParts<true>(result, rows, context.num_inputs(), part_at, context);
    return absl::OkStatus();
  });
  kernel.prepare_rows =
      [&op](const PrepareContext& context) -> std::optional<RowStep> {
    if (AxisIndex(op.axis, context.rank(0)) + 1 != context.rank(0))
      return std::nullopt;
    return RowStep{.run = JoinRows, .row_inputs = ~uint64_t{0}};
  };
  return kernel;
}

absl::StatusOr<Kernel> CreateSplit(const SplitOp& op,
                                   const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RefuseStrings(request));
  return Kernel{.prepare = [&op](const PrepareContext& context)
                    -> absl::StatusOr<Step> {
    ABSL_ASSIGN_OR_RETURN(Shape sizes, op.Sizes(context));
    const int axis = AxisIndex(op.axis, context.rank(0));
    const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
    for (int64_t& size : sizes)
      size *= lanes.inner * ElementSize(context.type(0));
    return Step{.run = [sizes, rows = lanes.outer](RunContext& context) {
      const auto part_at = [&](int i) {
        return Part{context.has_output(i) ? context.output(i).data() : nullptr,
                    sizes[i]};
      };
      CopyParts<false>(context.input(0), rows, sizes.size(), part_at, context);
      return absl::OkStatus();
    }};
  }};
}

// Pads axis by axis. Below the last axis that changes, it moves whole blocks.
class Padder {
 public:
  Padder(PadMode mode, const PaddedAxes& axes, ShapeView shape,
         int64_t element_size)
      : mode_(mode), element_size_(element_size) {
    int64_t from_step = element_size;
    int64_t to_step = element_size;
    bool last_plain = false;
    for (size_t i = axes.size(); i-- > 0;) {
      const bool plain = axes[i].kept == shape[i] && axes[i].size() == shape[i];
      if (!plain || (!levels_.empty() && !last_plain)) {
        levels_.push_back({axes[i], from_step, to_step});
      } else if (!levels_.empty()) {
        levels_.back().axis.kept *= shape[i];
      }
      last_plain = plain;
      from_step *= shape[i];
      to_step *= axes[i].size();
    }
    if (levels_.empty()) levels_.push_back({{.kept = 1}, from_step, to_step});
    std::reverse(levels_.begin(), levels_.end());
    if (mode == PadMode::kConstant || levels_.size() == 1) return;
    const PaddedAxis& last = levels_.back().axis;
    for (const IndexRange margin :
         {IndexRange{0, last.before},
          IndexRange{last.before + last.kept, last.size()}}) {
      for (int64_t position = margin.begin; position < margin.end; ++position)
        margin_sources_.push_back(last.SourceOf(position, mode) *
                                  levels_.back().to_step);
    }
  }

  void Run(RunContext& context) const {
    const std::byte* value =
        context.has_input(2) ? context.input(2).data() : nullptr;
    if (value != nullptr &&
        std::all_of(value, value + element_size_,
                    [](std::byte byte) { return byte == std::byte{0}; }))
      value = nullptr;
    context.ParallelRanges(levels_[0].axis.size(),
                           2 * CopyCost(levels_[0].to_step),
                           [&](IndexRange range, int) {
                             Write(0, range, value, context.input(0).data(),
                                   context.output(0).mutable_data());
                           });
  }

 private:
  // Steps are in bytes.
  struct Level {
    PaddedAxis axis;
    int64_t from_step;
    int64_t to_step;
  };

  void Write(size_t depth, IndexRange range, const std::byte* value,
             const std::byte* from, std::byte* to) const {
    const auto& [axis, from_step, to_step] = levels_[depth];
    const IndexRange kept = {
        std::clamp(axis.before, range.begin, range.end),
        std::clamp(axis.before + axis.kept, range.begin, range.end)};
    const auto copy = [&](int64_t position, int64_t count) {
      CopyBlocks(depth + 1, {count, from_step, to_step}, value,
                 from + axis.SourceOf(position, mode_) * from_step,
                 to + position * to_step);
    };
    for (const IndexRange margin : {IndexRange{range.begin, kept.begin},
                                    IndexRange{kept.end, range.end}}) {
      if (mode_ == PadMode::kConstant) {
        Fill(to + margin.begin * to_step, margin.size() * to_step, value);
      } else {
        for (int64_t position = margin.begin; position < margin.end; ++position)
          copy(position, 1);
      }
    }
    if (kept.size() > 0) copy(kept.begin, kept.size());
  }

  // Writes consecutive blocks, each padded along the levels from `depth` on.
  void CopyBlocks(size_t depth, CopyAxis blocks, const std::byte* value,
                  const std::byte* from, std::byte* to) const {
    if (depth == levels_.size()) {
      std::memcpy(to, from, blocks.size * blocks.to_step);
    } else if (depth + 1 == levels_.size() &&
               (mode_ != PadMode::kConstant ||
                blocks.to_step <= kBandBytes / 4)) {
      const int64_t band = CeilDiv(kBandBytes, blocks.to_step);
      for (int64_t i = 0; i < blocks.size; i += band) {
        CopyRows(
            {std::min(band, blocks.size - i), blocks.from_step, blocks.to_step},
            value, from + i * blocks.from_step, to + i * blocks.to_step);
      }
    } else {
      for (int64_t i = 0; i < blocks.size; ++i) {
        Write(depth, {0, levels_[depth].axis.size()}, value,
              from + i * blocks.from_step, to + i * blocks.to_step);
      }
    }
  }

  // Pads several rows of the last level at once.
  void CopyRows(CopyAxis rows, const std::byte* value, const std::byte* from,
                std::byte* to) const {
    const PaddedAxis& axis = levels_.back().axis;
    const int64_t step = levels_.back().to_step;
    if (mode_ == PadMode::kConstant && axis.kept != axis.size())
      Fill(to, rows.size * rows.to_step, value);
    if (axis.kept > 0)
      CopyUnits({{}, rows, axis.kept * step},
                from + axis.SourceOf(axis.before, mode_) * step,
                to + axis.before * step);
    if (margin_sources_.empty()) return;
    GatherUnits(rows, margin_sources_.data(), axis.before, step, from, to);
    GatherUnits(rows, margin_sources_.data() + axis.before,
                std::ssize(margin_sources_) - axis.before, step, from,
                to + (axis.before + axis.kept) * step);
  }

  void Fill(std::byte* to, int64_t bytes, const std::byte* value) const {
    FillBytes(to, bytes / element_size_, value, element_size_);
  }

  // Fits in the first-level cache.
  static constexpr int64_t kBandBytes = 8192;

  PadMode mode_;
  int64_t element_size_;
  absl::InlinedVector<Level, 4> levels_;
  // Where in a row of the last level each position of its margins comes from.
  std::vector<int64_t> margin_sources_;
};

absl::StatusOr<Kernel> CreatePad(const PadOp& op,
                                 const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RefuseStrings(request));
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(const PaddedAxes axes, op.Axes(context));
        return Step{.run = [padder = Padder(op.mode, axes, context.shape(0),
                                            ElementSize(context.type(0)))](
                               RunContext& context) {
          padder.Run(context);
          return absl::OkStatus();
        }};
      }};
}

}  // namespace

void AddMovementKernels(KernelTable& table) {
  table.Add(CreateChannelsLastReshape);
  table.Add(CreateConcat);
  table.Add(CreatePad);
  table.Add(CreateSplit);
  table.Add(CreateStrided<DepthToSpaceOp>);
  table.Add(CreateStrided<ExpandOp>);
  table.Add(CreateStrided<SliceOp>);
  table.Add(CreateStrided<SpaceToDepthOp>);
  table.Add(CreateStrided<TileOp>);
  table.Add(CreateStrided<TransposeOp>);
}

}  // namespace ortolan::onednn
