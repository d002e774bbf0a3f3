#include "runtime/ops/pooling.h"

#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

ParseFunction PoolParser(PoolKind kind, bool global) {
  return [=](ParseContext& context) -> absl::StatusOr<OpPtr> {
    PoolOp op;
    op.kind = kind;
    op.global = global;
    op.window = ParseWindow(context);
    op.count_include_pad = context.Bool("count_include_pad");
    op.column_major_indices = context.Bool("storage_order");
    if (kind == PoolKind::kLp) {
      op.p = context.opset() < 2 ? context.Float("p")
                                 : static_cast<double>(context.Int("p"));
      if (!(op.p > 0)) return Invalid("p is ", op.p, ", but must be positive");
    }
    return MakeOp(op);
  };
}

absl::StatusOr<OpPtr> ParseMaxUnpool(ParseContext& context) {
  MaxUnpoolOp op;
  op.window = ParseWindow(context);
  return MakeOp(op);
}

}  // namespace

absl::StatusOr<WindowAxes> PoolOp::Axes(ShapeView spatial) const {
  if (!global) return ResolveWindow(window, spatial, window.kernel);
  WindowAxes axes;
  for (int64_t size : spatial) axes.push_back({.input = size, .kernel = size});
  return axes;
}

absl::Status PoolOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectMinRank(context, 0, "X", 3));
  const ShapeView x = context.shape(0);
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, Axes(x.subspan(2)));
  const Shape shape = WindowOutputShape(x[0], x[1], axes);
  ABSL_RETURN_IF_ERROR(context.SetOutput(0, shape));
  return context.SetOutput(1, shape);
}

absl::StatusOr<WindowAxes> MaxUnpoolOp::Axes(ShapeView x) const {
  return ResolveTransposedWindow(window, x.subspan(2), window.kernel, {}, {});
}

absl::Status MaxUnpoolOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectMinRank(context, 0, "X", 3));
  const ShapeView x = context.shape(0);
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 1, "indices", x));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 2, "output_shape", context.rank(0)));
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, Axes(x));
  const Shape natural = WindowOutputShape(x[0], x[1], axes);
  ABSL_RETURN_IF_ERROR(CheckShape(natural));
  return context.SetOutput(0, context.has_input(2)
                                  ? context.input(2).span<int64_t>()
                                  : ShapeView(natural));
}

void RegisterPoolingOps(OpRegistry& registry) {
  registry.Add("MaxPool", PoolParser(PoolKind::kMax, false));
  registry.Add("AveragePool", PoolParser(PoolKind::kAverage, false));
  registry.Add("LpPool", PoolParser(PoolKind::kLp, false));
  registry.Add("GlobalMaxPool", PoolParser(PoolKind::kMax, true));
  registry.Add("GlobalAveragePool", PoolParser(PoolKind::kAverage, true));
  registry.Add("GlobalLpPool", PoolParser(PoolKind::kLp, true));
  registry.Add("MaxUnpool", ParseMaxUnpool);
}

}  // namespace ortolan
