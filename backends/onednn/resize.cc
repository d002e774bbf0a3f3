// Resize, a row at a time. A row is what lies inside the outermost axis that
// changes, so that the passes over the other axes stay in cache.

#include "runtime/ops/resize.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "backends/onednn/families.h"
#include "backends/onednn/resize_pass.h"
#include "runtime/ops/lanes.h"

namespace ortolan::onednn {
namespace {

class Resizer {
 public:
  Resizer(std::vector<ResizePass> passes, const Tensor& x, const Tensor& y) {
    const size_t element_size = ElementSize(x.type());
    const auto outermost =
        std::ranges::min_element(passes, {}, &ResizePass::axis);
    int row_axis = outermost == passes.end() ? 0 : outermost->axis;
    // A lone axis with little inside it makes a row by itself.
    if (passes.size() > 1 ||
        (passes.size() == 1 &&
         AxisLanes::Of(x.shape(), row_axis, row_axis + 1).inner >= 32)) {
      across_.emplace(std::move(*outermost),
                      AxisLanes::Of(x.shape(), row_axis, row_axis + 1),
                      element_size);
      passes.erase(outermost);
      ++row_axis;
    }
    rows_ = NumElements(ShapeView(y.shape()).first(row_axis));
    Shape row(x.shape().begin() + row_axis, x.shape().end());
    input_bytes_ = NumElements(row) * element_size;
    for (ResizePass& pass : passes) {
      const int axis = pass.axis - row_axis;
      const AxisLanes lanes = AxisLanes::Of(row, axis, axis + 1);
      row[axis] = pass.output;
      within_.emplace_back(std::move(pass), lanes, element_size);
    }
    output_bytes_ = NumElements(row) * element_size;
    // Rows that several outputs blend are resized once, and kept.
    if (across_ && across_->taps > 1 && across_->taps <= kMaxKept &&
        across_->output >= across_->input && !within_.empty())
      kept_rows_ = kMaxKept;
  }

  // No row on the way is larger than the first and the last.
  size_t slot_bytes() const {
    return RoundUp(std::max(input_bytes_, output_bytes_), 64);
  }
  size_t thread_scratch_bytes() const {
    return across_ && !within_.empty() ? (3 + kept_rows_) * slot_bytes() : 0;
  }

  size_t table_bytes() const {
    size_t bytes = across_ ? across_->table_bytes() : 0;
    for (const AxisResizer& axis : within_) bytes += axis.table_bytes();
    return bytes;
  }

  void Run(const RunContext& context) const {
    context.ParallelRanges(rows_, slot_bytes() / sizeof(float),
                           [&](IndexRange rows, int thread) {
                             ResizeRows(rows, context.input(0).data(),
                                        context.output(0).mutable_data(),
                                        context.thread_scratch(thread));
                           });
  }

 private:
  static constexpr int kMaxKept = 4;

  // Uses scratch slots 0 and 1.
  void ResizeRow(const std::byte* x, std::byte* y, std::byte* scratch) const {
    if (within_.empty()) std::memcpy(y, x, output_bytes_);
    for (size_t i = 0; i < within_.size(); ++i) {
      std::byte* result =
          i + 1 == within_.size() ? y : scratch + i % 2 * slot_bytes();
      within_[i].Apply(x, result);
      x = result;
    }
  }

  void ResizeRows(IndexRange rows, const std::byte* x, std::byte* output,
                  std::byte* scratch) const {
    if (!across_) {
      for (int64_t row = rows.begin; row < rows.end; ++row)
        ResizeRow(x + row * input_bytes_, output + row * output_bytes_,
                  scratch);
      return;
    }
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t first = row % across_->output;
      const IndexRange positions = {
          first, std::min(across_->output, first + rows.end - row)};
      ResizePlane(x + row / across_->output * across_->input * input_bytes_,
                  positions, output + row * output_bytes_, scratch);
      row += positions.size();
    }
  }

  // Makes some of the rows that come from one position of the outer axes.
  void ResizePlane(const std::byte* plane, IndexRange positions, std::byte* y,
                   std::byte* scratch) const {
    if (within_.size() == 1 && within_[0].picks_by_windows()) {
      return within_[0].PickRows(
          plane,
          absl::MakeSpan(across_->indices)
              .subspan(positions.begin, positions.size()),
          y);
    }
    const int64_t taps = across_->taps;
    const std::byte* kept[kMaxKept] = {};
    for (int64_t position = positions.begin; position < positions.end;
         ++position, y += output_bytes_) {
      const int64_t* indices = &across_->indices[position * taps];
      const float* weights = &across_->weights[position * taps];
      auto source = [&](int64_t tap) {
        return plane + indices[tap] * input_bytes_;
      };
      if (taps == 1 && kept[0] == source(0)) {
        std::memcpy(y, y - output_bytes_, output_bytes_);
      } else if (taps == 1) {
        ResizeRow(kept[0] = source(0), y, scratch);
      } else if (kept_rows_ > 0) {
        // The taps of one output are neighbours, so they never share a slot.
        auto resized = [&](int64_t tap) {
          const int64_t slot = indices[tap] % kMaxKept;
          std::byte* result = scratch + (3 + slot) * slot_bytes();
          if (kept[slot] != source(tap))
            ResizeRow(kept[slot] = source(tap), result, scratch);
          return reinterpret_cast<const float*>(result);
        };
        Blend(taps, weights, resized, output_bytes_ / sizeof(float),
              reinterpret_cast<float*>(y));
      } else {
        std::byte* blended = within_.empty() ? y : scratch + 2 * slot_bytes();
        Blend(
            taps, weights,
            [&](int64_t tap) {
              return reinterpret_cast<const float*>(source(tap));
            },
            input_bytes_ / sizeof(float), reinterpret_cast<float*>(blended));
        if (!within_.empty()) ResizeRow(blended, y, scratch);
      }
    }
  }

  std::optional<AxisResizer> across_;
  std::vector<AxisResizer> within_;
  int64_t rows_ = 0;
  size_t input_bytes_ = 0;
  size_t output_bytes_ = 0;
  int64_t kept_rows_ = 0;
};

absl::StatusOr<Kernel> CreateResize(const ResizeOp& op,
                                    const KernelRequest& request) {
  if (op.mode != ResizeMode::kNearest)
    ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  if (request.type(0) == DataType::kString)
    return Unsupported("the input holds strings");
  if (op.coordinates == CoordinateMode::kTfCropAndResize)
    return Unsupported("it crops");
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(std::vector<ResizePass> passes,
                              op.Passes(context));
        auto resizer = std::make_shared<const Resizer>(
            std::move(passes), context.input(0), context.output(0));
        return Step{.run =
                        [resizer](RunContext& run) {
                          resizer->Run(run);
                          return absl::OkStatus();
                        },
                    .thread_scratch_bytes = resizer->thread_scratch_bytes(),
                    .retained_bytes = resizer->table_bytes()};
      }};
}

}  // namespace

void AddResizeKernels(KernelTable& table) { table.Add(CreateResize); }

}  // namespace ortolan::onednn
