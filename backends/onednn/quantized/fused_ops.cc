#include "backends/onednn/quantized/fused_ops.h"

#include "runtime/ops/operand_checks.h"

namespace ortolan::onednn {

absl::Status QuantizedBinaryOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        BroadcastShapes(context.shape(0), context.shape(1)));
  return context.SetOutput(0, shape);
}

absl::Status ByteTableOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

absl::StatusOr<WindowAxes> ByteMaxPoolOp::Axes(const Operands& operands) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(operands, 0, "input", 4));
  return pool.Axes(ShapeView(operands.shape(0)).subspan(1, 2));
}

absl::Status ByteMaxPoolOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, Axes(context));
  return context.SetOutput(0, {context.shape(0)[0], axes[0].output,
                               axes[1].output, context.shape(0)[3]});
}

}  // namespace ortolan::onednn
