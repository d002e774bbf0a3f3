#include "runtime/ops/products.h"

#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::Status CannotMultiply(ShapeView a, ShapeView b, std::string_view reason) {
  return Invalid("cannot multiply ", ShapeString(a), " by ", ShapeString(b),
                 ": ", reason);
}

ShapeView BatchOf(ShapeView shape) {
  return shape.first(shape.size() < 2 ? 0 : shape.size() - 2);
}

absl::StatusOr<OpPtr> ParseGemm(ParseContext& context) {
  GemmOp op;
  op.alpha = context.Float("alpha", 1);
  op.beta = context.Float("beta", 1);
  op.transpose_a = context.Bool("transA");
  op.transpose_b = context.Bool("transB");
  if (op.beta == 0 && context.has_input(2)) context.SetInput(2, kNoValue);
  return MakeOp(op);
}

}  // namespace

absl::StatusOr<MatMulGeometry> MatMulOp::Geometry(ShapeView a, ShapeView b) {
  if (a.empty() || b.empty())
    return CannotMultiply(a, b, "neither may be a scalar");
  MatMulGeometry geometry;
  geometry.m = a.size() == 1 ? 1 : a[a.size() - 2];
  geometry.k = a.back();
  geometry.n = b.size() == 1 ? 1 : b.back();
  if (geometry.k != b[BatchOf(b).size()])
    return CannotMultiply(a, b, "the inner dimensions differ");
  const absl::StatusOr<Shape> batch = BroadcastShapes(BatchOf(a), BatchOf(b));
  if (!batch.ok())
    return CannotMultiply(a, b, "the batch dimensions do not broadcast");
  geometry.batch = *batch;
  geometry.a_strides = BroadcastStrides(BatchOf(a), geometry.batch);
  geometry.b_strides = BroadcastStrides(BatchOf(b), geometry.batch);
  geometry.output = geometry.batch;
  if (a.size() > 1) geometry.output.push_back(geometry.m);
  if (b.size() > 1) geometry.output.push_back(geometry.n);
  return geometry;
}

absl::Status MatMulOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const MatMulGeometry geometry,
                        Geometry(context.shape(0), context.shape(1)));
  return context.SetOutput(0, geometry.output);
}

absl::StatusOr<MatMulGeometry> GemmOp::Geometry(ShapeView a,
                                                ShapeView b) const {
  if (a.size() != 2 || b.size() != 2)
    return CannotMultiply(a, b, "both must be matrices");
  return MatMulOp::Geometry({a[transpose_a], a[!transpose_a]},
                            {b[transpose_b], b[!transpose_b]});
}

absl::Status GemmOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const MatMulGeometry geometry,
                        Geometry(context.shape(0), context.shape(1)));
  ABSL_RETURN_IF_ERROR(ExpectBroadcast(context, 2, "C", geometry.output));
  return context.SetOutput(0, geometry.output);
}

absl::Status DetOp::Infer(InferContext& context) const {
  const ShapeView x = context.shape(0);
  if (x.size() < 2 || x.back() != x[x.size() - 2])
    return Invalid("the input has shape ", ShapeString(x),
                   ", but must hold square matrices");
  return context.SetOutput(0, BatchOf(x));
}

void RegisterProductOps(OpRegistry& registry) {
  registry.Add("MatMul", [](ParseContext&) { return MakeOp(MatMulOp()); });
  registry.Add("Gemm", ParseGemm);
  registry.Add("Det", [](ParseContext&) { return MakeOp(DetOp()); });
}

}  // namespace ortolan
