#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "backends/onednn/families.h"
#include "backends/onednn/rows.h"
#include "runtime/ops/normalization.h"

namespace ortolan::onednn {
namespace {

// The scale or the bias, as a whole row for each row of x.
class RowParameter {
 public:
  RowParameter(const Operands& operands, int input, int axis)
      : input_(input), present_(operands.has_input(input)) {
    if (!present_) return;
    const ShapeView x = operands.shape(0);
    const Shape strides = BroadcastStrides(operands.shape(input), x);
    outer_.assign(x.begin(), x.begin() + axis);
    outer_strides_.assign(strides.begin(), strides.begin() + axis);
    inner_.assign(x.begin() + axis, x.end());
    inner_strides_.assign(strides.begin() + axis, strides.end());
    varies_ = std::ranges::any_of(outer_strides_,
                                  [](int64_t stride) { return stride != 0; });
    whole_ = inner_strides_ == BroadcastStrides(inner_, inner_);
  }

  bool needs_scratch() const { return present_ && !whole_; }

  // `previous` is what the last call with this scratch memory returned, or
  // null.
  const float* Row(const Operands& operands, int64_t row, const float* previous,
                   float* scratch) const {
    if (!present_ || (previous != nullptr && !varies_)) return previous;
    const float* data = operands.input(input_).data<float>();
    for (size_t axis = outer_.size(); axis-- > 0; row /= outer_[axis])
      data += row % outer_[axis] * outer_strides_[axis];
    if (whole_) return data;
    Shape index(inner_.size());
    float* next = scratch;
    do {
      *next++ = data[OffsetOf(index, inner_strides_)];
    } while (NextIndex(inner_, index));
    return scratch;
  }

 private:
  int input_;
  bool present_;
  bool varies_ = false;
  bool whole_ = true;
  Shape outer_;
  Shape outer_strides_;
  Shape inner_;
  Shape inner_strides_;
};

class LayerNorm {
 public:
  LayerNorm(const LayerNormOp& op, const Operands& operands)
      : op_(op),
        axis_(*NormalizeAxis(op.axis, operands.rank(0))),
        rows_(NumElements(ShapeView(operands.shape(0)).first(axis_))),
        size_(NumElements(ShapeView(operands.shape(0)).subspan(axis_))),
        scales_(operands, 1, axis_),
        biases_(operands, 2, axis_) {}

  Step Whole() const {
    return {.run =
                [*this](RunContext& context) {
                  context.ParallelRanges(
                      rows_, 2 * size_, [&](IndexRange rows, int thread) {
                        Run(context, rows,
                            context.thread_scratch<float>(thread));
                      });
                  return absl::OkStatus();
                },
            .thread_scratch_bytes = scratch_bytes()};
  }

  std::optional<RowStep> ByRows(const Operands& operands) const {
    if (axis_ + 1 != operands.rank(0)) return std::nullopt;
    return RowStep{.run =
                       [*this](const RunContext& context, IndexRange rows) {
                         Run(context, rows, context.scratch<float>());
                       },
                   .row_inputs = InputMask(0),
                   .scratch_bytes = scratch_bytes()};
  }

 private:
  size_t scratch_bytes() const {
    return scales_.needs_scratch() || biases_.needs_scratch()
               ? 2 * size_ * sizeof(float)
               : 0;
  }

  void Run(const RunContext& context, IndexRange rows, float* scratch) const {
    const float* scale = nullptr;
    const float* bias = nullptr;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (size_ > 0) {
        scale = scales_.Row(context, row, scale, scratch);
        bias = biases_.Row(context, row, bias,
                           biases_.needs_scratch() ? scratch + size_ : nullptr);
      }
      const RowStatistics statistics =
          NormalizeRow(context.input(0).data<float>() + row * size_, scale,
                       bias, size_, op_.epsilon, op_.rms,
                       context.output(0).mutable_data<float>() + row * size_);
      if (context.has_output(1))
        context.output(1).mutable_data<float>()[row] = statistics.mean;
      if (context.has_output(2))
        context.output(2).mutable_data<float>()[row] =
            statistics.inverse_deviation;
    }
  }

  const LayerNormOp& op_;
  int axis_;
  int64_t rows_;
  int64_t size_;
  RowParameter scales_;
  RowParameter biases_;
};

absl::StatusOr<Kernel> CreateLayerNorm(const LayerNormOp& op,
                                       const KernelRequest& request) {
  for (int i = 0; i < 3; ++i) {
    ABSL_RETURN_IF_ERROR(request.RequireType(i, DataType::kFloat));
    if (request.has_output(i) && request.output_type(i) != DataType::kFloat)
      return Unsupported("output ", i, " is not float");
  }
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        return LayerNorm(op, context).Whole();
      },
      .prepare_rows =
          [&op](const PrepareContext& context) {
            return LayerNorm(op, context).ByRows(context);
          }};
}

}  // namespace

void AddLayerNormKernels(KernelTable& table) { table.Add(CreateLayerNorm); }

}  // namespace ortolan::onednn
