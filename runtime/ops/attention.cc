#include "runtime/ops/attention.h"

#include <cmath>

#include "runtime/ops/operand_checks.h"

namespace ortolan {

absl::StatusOr<AttentionGeometry> ScaledDotProductAttentionOp::Geometry(
    ShapeView q, ShapeView k, ShapeView v) const {
  auto mismatch = [&](std::string_view reason) {
    return Invalid("the query has shape ", ShapeString(q), ", the key ",
                   ShapeString(k), " and the value ", ShapeString(v), ", but ",
                   reason);
  };
  if (q.size() != 4 || k.size() != 4 || v.size() != 4)
    return mismatch("each must be [batch,heads,sequence,head size]");
  if (k[0] != q[0] || k[3] != q[3])
    return mismatch("the query and the key must agree in batch and head size");
  if (k.first(3) != v.first(3))
    return mismatch("the key and the value may differ only in head size");
  if (k[1] == 0 || q[1] % k[1] != 0)
    return mismatch("the key's heads must divide the query's");
  const float default_scale =
      1 / std::sqrt(static_cast<float>(std::max<int64_t>(q[3], 1)));
  return AttentionGeometry{q[0], q[1], k[1], q[2],
                           k[2], q[3], v[3], scale.value_or(default_scale)};
}

absl::Status ScaledDotProductAttentionOp::CheckMasks(
    const AttentionGeometry& geometry, const Operands& operands) {
  ABSL_RETURN_IF_ERROR(CheckShape(geometry.scores_shape()));
  ABSL_RETURN_IF_ERROR(
      ExpectBroadcast(operands, 3, "mask", geometry.scores_shape()));
  if (operands.has_input(4) && operands.input(4).size() == 1)
    return absl::OkStatus();
  return ExpectSize(operands, 4, "offsets", geometry.batch);
}

int64_t ScaledDotProductAttentionOp::Offset(const Operands& operands,
                                            int64_t batch_index) {
  if (!operands.has_input(4)) return 0;
  const Tensor& offsets = operands.input(4);
  return std::clamp(
      offsets.data<int64_t>()[offsets.size() == 1 ? 0 : batch_index],
      -2 * kMaxElements, 2 * kMaxElements);
}

absl::Status ScaledDotProductAttentionOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(
      const AttentionGeometry geometry,
      Geometry(context.shape(0), context.shape(1), context.shape(2)));
  ABSL_RETURN_IF_ERROR(CheckMasks(geometry, context));
  return context.SetOutput(0, geometry.output_shape());
}

}  // namespace ortolan
