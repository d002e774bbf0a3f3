#include <algorithm>
#include <array>
#include <cmath>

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

absl::StatusOr<Step> PrepareLayerNorm(const LayerNormOp& op,
                                      const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        NormalizeAxis(op.axis, context.rank(0)));
  const int64_t rows = NumElements(ShapeView(context.shape(0)).first(axis));
  const int64_t size = NumElements(ShapeView(context.shape(0)).subspan(axis));
  const RowParameter scales(context, 1, axis);
  const RowParameter biases(context, 2, axis);
  const bool expands = scales.needs_scratch() || biases.needs_scratch();
  return Step{
      .run =
          [=, &op](RunContext& context) {
            context.ParallelRanges(
                rows, 2 * size, [&](IndexRange range, int thread) {
                  float* scratch = context.thread_scratch<float>(thread);
                  const float* scale = nullptr;
                  const float* bias = nullptr;
                  for (int64_t row = range.begin; row < range.end; ++row) {
                    if (size > 0) {
                      scale = scales.Row(context, row, scale, scratch);
                      bias = biases.Row(context, row, bias,
                                        expands ? scratch + size : nullptr);
                    }
                    const RowStatistics statistics = NormalizeRow(
                        context.input(0).data<float>() + row * size, scale,
                        bias, size, op.epsilon, op.rms,
                        context.output(0).mutable_data<float>() + row * size);
                    if (context.has_output(1))
                      context.output(1).mutable_data<float>()[row] =
                          statistics.mean;
                    if (context.has_output(2))
                      context.output(2).mutable_data<float>()[row] =
                          statistics.inverse_deviation;
                  }
                });
            return absl::OkStatus();
          },
      .thread_scratch_bytes = expands ? 2 * size * sizeof(float) : 0};
}

absl::StatusOr<Kernel> CreateLayerNorm(const LayerNormOp& op,
                                       const KernelRequest& request) {
  for (int i = 0; i < 3; ++i) {
    ABSL_RETURN_IF_ERROR(request.RequireType(i, DataType::kFloat));
    if (request.has_output(i) && request.output_type(i) != DataType::kFloat)
      return Unsupported("output ", i, " is not float");
  }
  return Kernel{.prepare = [&op](const PrepareContext& context) {
    return PrepareLayerNorm(op, context);
  }};
}

}  // namespace

void AddLayerNormKernels(KernelTable& table) { table.Add(CreateLayerNorm); }

}  // namespace ortolan::onednn
