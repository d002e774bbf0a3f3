// Runs the loops of exact_loops.h over broadcast operands.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "backends/common/arithmetic.h"
#include "backends/common/elements.h"
#include "backends/onednn/copy_planes.h"
#include "backends/onednn/exact_loops.h"
#include "backends/onednn/families.h"
#include "backends/onednn/refusals.h"
#include "runtime/ops/elementwise.h"
#include "runtime/tensor/convert.h"

namespace ortolan::onednn {
namespace {

// Cuts the output into rows along which each input is consecutive or constant.
// A constant one is repeated into a buffer, so that one loop serves all cases.
class BroadcastRows {
 public:
  explicit BroadcastRows(const Operands& operands)
      : inputs_(operands.num_inputs()),
        result_size_(ElementSize(operands.output(0).type())) {
    const Shape& shape = operands.output(0).shape();
    std::array<Shape, kMaxInputs> strides;
    for (int i = 0; i < inputs_; ++i) {
      sizes_[i] = ElementSize(operands.type(i));
      strides[i] = BroadcastStrides(operands.shape(i), shape);
    }
    for (size_t d = shape.size(); d-- > 0;) {
      if (shape[d] == 1) continue;
      Axis axis = {.size = shape[d]};
      bool continues = !axes_.empty();
      for (int i = 0; i < inputs_; ++i) {
        axis.steps[i] = strides[i][d] * sizes_[i];
        continues = continues &&
                    axis.steps[i] == axes_.back().steps[i] * axes_.back().size;
      }
      if (continues) {
        axes_.back().size *= axis.size;
      } else {
        axes_.push_back(axis);
      }
    }
    if (axes_.empty()) axes_.push_back({.size = 1, .steps = sizes_});
  }

  void Run(ExactLoop loop, int64_t cost, RunContext& context) const {
    const int64_t total = context.output(0).size();
    context.ParallelRanges(
        CeilDiv(total, 64), cost, [&](IndexRange groups, int) {
          RunRange(loop, {groups.begin * 64, std::min(groups.end * 64, total)},
                   context);
        });
  }

 private:
  static constexpr int kMaxInputs = 3;
  static constexpr int64_t kChunk = 512;
  static constexpr int64_t kShortRow = 32;

  struct Axis {
    int64_t size = 1;
    // In bytes.
    std::array<int64_t, kMaxInputs> steps = {};
  };

  void RunRange(ExactLoop loop, IndexRange range,
                const RunContext& context) const {
    Shape index(axes_.size());
    std::array<const std::byte*, kMaxInputs> at = {};
    for (int i = 0; i < inputs_; ++i) at[i] = context.input(i).data();
    const auto advance = [&](size_t d, int64_t count) {
      index[d] += count;
      for (int i = 0; i < inputs_; ++i) at[i] += count * axes_[d].steps[i];
    };
    for (int64_t d = 0, rest = range.begin; rest != 0; rest /= axes_[d++].size)
      advance(d, rest % axes_[d].size);

    const Axis& row = axes_[0];
    const bool repeats =
        std::count(row.steps.begin(), row.steps.begin() + inputs_, 0) != 0;
    const int64_t chunk = repeats ? std::min(kChunk, row.size) : row.size;
    alignas(64) std::byte buffers[kMaxInputs][kChunk * sizeof(int64_t)];
    std::array<const std::byte*, kMaxInputs> buffered = {};
    std::byte* result = context.output(0).mutable_data();
    for (int64_t done = range.begin;;) {
      // Short rows go several at a time.
      const int64_t rows =
          row.size < kShortRow && index[0] == 0 && axes_.size() > 1
              ? std::min(std::min(kChunk, range.end - done) / row.size,
                         axes_[1].size - index[1])
              : 0;
      const int64_t count =
          rows > 1 ? rows * row.size
                   : std::min({chunk, row.size - index[0], range.end - done});
      const void* operands[kMaxInputs] = {};
      for (int i = 0; i < inputs_; ++i) {
        const int64_t size = sizes_[i];
        operands[i] = buffers[i];
        if (row.steps[i] != 0 &&
            (rows <= 1 || axes_[1].steps[i] == row.size * size)) {
          operands[i] = at[i];
        } else if (rows > 1) {
          const CopyAxis down = {rows, axes_[1].steps[i], row.size * size};
          CopyUnits(row.steps[i] == 0
                        ? CopyPlane{down, {row.size, 0, size}, size}
                        : CopyPlane{{}, down, down.to_step},
                    at[i], buffers[i]);
          buffered[i] = nullptr;
        } else if (buffered[i] != at[i]) {
          FillBytes(buffers[i], chunk, at[i], size);
          buffered[i] = at[i];
        }
      }
      loop(operands, result + done * result_size_, count);
      done += count;
      if (done == range.end) return;
      const size_t moved = rows > 1 ? 1 : 0;
      advance(moved, rows > 1 ? rows : count);
      for (size_t d = moved; index[d] == axes_[d].size; ++d) {
        advance(d, -axes_[d].size);
        advance(d + 1, 1);
      }
    }
  }

  int inputs_;
  int64_t result_size_;
  std::array<int64_t, kMaxInputs> sizes_ = {};
  // Innermost first.
  absl::InlinedVector<Axis, 4> axes_;
};

bool HasZero(const Tensor& integers) {
  if (integers.type() == DataType::kInt32)
    return std::ranges::count(integers.span<int32_t>(), 0) != 0;
  return std::ranges::count(integers.span<int64_t>(), 0) != 0;
}

absl::StatusOr<Kernel> CreateLoop(ExactLoop loop, DataType type,
                                  bool divides = false) {
  if (loop == nullptr) return NoKernelFor(type);
  // Of 64 elements.
  const int64_t cost = divides ? 256 : 8 * ElementSize(type);
  return Kernel{.prepare =
                    [=](const PrepareContext& context) -> absl::StatusOr<Step> {
    return Step{.run = [=, rows = BroadcastRows(context)](RunContext& context) {
      if (divides && IsInteger(type) && HasZero(context.input(1)))
        return DivisionByZero();
      rows.Run(loop, cost, context);
      return absl::OkStatus();
    }};
  }};
}

absl::StatusOr<Kernel> CreateUnary(const UnaryOp& op,
                                   const KernelRequest& request) {
  return CreateLoop(FindUnaryLoop(op, request.type(0)), request.type(0));
}

absl::StatusOr<Kernel> CreateBinary(const BinaryOp& op,
                                    const KernelRequest& request) {
  return CreateLoop(FindBinaryLoop(op.kind, request.type(0)), request.type(0),
                    Divides(op.kind));
}

absl::StatusOr<Kernel> CreateWhere(const WhereOp& /*op*/,
                                   const KernelRequest& request) {
  const DataType type = request.type(1);
  return CreateLoop(
      type == DataType::kString ? nullptr : FindSelectLoop(ElementSize(type)),
      type);
}

template <typename T>
Kernel ClipKernel(ExactLoop loop) {
  return SimpleKernel([loop](RunContext& context) {
    using Limits = std::numeric_limits<T>;
    const T low = context.has_input(1)   ? *context.input(1).data<T>()
                  : Limits::has_infinity ? -Limits::infinity()
                                         : Limits::min();
    const T high = context.has_input(2)   ? *context.input(2).data<T>()
                   : Limits::has_infinity ? Limits::infinity()
                                          : Limits::max();
    context.ParallelRanges(
        context.input(0).size(), 1, [&](IndexRange range, int) {
          const void* operands[] = {context.input(0).data<T>() + range.begin,
                                    &low, &high};
          loop(operands, context.output(0).mutable_data<T>() + range.begin,
               range.size());
        });
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> CreateClip(const ClipOp& /*op*/,
                                  const KernelRequest& request) {
  const DataType type = request.type(0);
  if (type == DataType::kDouble) return ClipKernel<double>(FindClipLoop(type));
  if (type == DataType::kInt32) return ClipKernel<int32_t>(FindClipLoop(type));
  if (type == DataType::kInt64) return ClipKernel<int64_t>(FindClipLoop(type));
  return NoKernelFor(type);
}

}  // namespace

void AddExactElementwiseKernels(KernelTable& table) {
  table.Add(CreateBinary);
  table.Add(CreateClip);
  table.Add(CreateUnary);
  table.Add(CreateWhere);
}

}  // namespace ortolan::onednn
