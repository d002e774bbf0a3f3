#include "runtime/ops/reduction.h"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"

namespace ortolan {
namespace {

constexpr std::pair<std::string_view, ReduceKind> kReduceNames[] = {
    {"ReduceL1", ReduceKind::kL1},
    {"ReduceL2", ReduceKind::kL2},
    {"ReduceLogSum", ReduceKind::kLogSum},
    {"ReduceLogSumExp", ReduceKind::kLogSumExp},
    {"ReduceMax", ReduceKind::kMax},
    {"ReduceMean", ReduceKind::kMean},
    {"ReduceMin", ReduceKind::kMin},
    {"ReduceProd", ReduceKind::kProd},
    {"ReduceSum", ReduceKind::kSum},
    {"ReduceSumSquare", ReduceKind::kSumSquare},
};

// The input's shape with each reduced axis set to `mark`.
absl::StatusOr<Shape> MarkReduced(const ReduceOp& op, const Operands& operands,
                                  int64_t mark) {
  const Shape axes = IntsOf(operands, 1);
  if (axes.empty() && !op.noop_with_empty_axes)
    return Shape(operands.rank(0), mark);
  Shape shape = operands.shape(0);
  for (int64_t given : axes) {
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, shape.size()));
    shape[axis] = mark;
  }
  return shape;
}

// Takes the largest element out first, so that nothing overflows. As a
// composition, it runs on each backend's vectorised exponential.
OpPtr ExpandLogSumExp(const ReduceOp& op, ParseContext& context) {
  const auto reduce = [&](std::string_view op_type, ValueId x, bool keep_dims) {
    return context.Emit(
        op_type, {x, context.input(1)},
        {{"keepdims", int64_t{keep_dims}},
         {"noop_with_empty_axes", int64_t{op.noop_with_empty_axes}}});
  };
  constexpr float kLargest = std::numeric_limits<float>::max();
  const ValueId x = context.input(0);
  ValueId shift =
      context.Emit("Clip", {reduce("ReduceMax", x, true),
                            context.Constant(Tensor::Scalar(-kLargest)),
                            context.Constant(Tensor::Scalar(kLargest))});
  const ValueId terms = context.Emit("Exp", {context.Emit("Sub", {x, shift})});
  const ValueId sum = reduce("ReduceSum", terms, op.keep_dims);
  if (!op.keep_dims)
    shift = context.Emit("Reshape", {shift, context.Emit("Shape", {sum})},
                         {{"allowzero", int64_t{1}}});
  context.BindOutput(0,
                     context.Emit("Add", {context.Emit("Log", {sum}), shift}));
  return Expanded();
}

OpPtr ParseReduce(ReduceKind kind, ParseContext& context) {
  if (context.opset() < (kind == ReduceKind::kSum ? 13 : 18))
    MoveIntsToInput(context, "axes", 1);
  ReduceOp op(kind, context.Bool("keepdims", true));
  op.noop_with_empty_axes = context.Bool("noop_with_empty_axes");
  if (kind == ReduceKind::kLogSumExp &&
      context.element_type(0) == DataType::kFloat)
    return ExpandLogSumExp(op, context);
  return MakeOp(op);
}

template <bool kLargest>
OpPtr ParseArgReduce(ParseContext& context) {
  ArgReduceOp op;
  op.largest = kLargest;
  op.axis = context.Int("axis");
  op.keep_dims = context.Bool("keepdims", true);
  op.last_among_equals = context.Bool("select_last_index");
  return MakeOp(op);
}

template <bool kProduct>
OpPtr ParseCumulative(ParseContext& context) {
  CumulativeOp op;
  op.product = kProduct;
  op.exclusive = context.Bool("exclusive");
  op.reverse = context.Bool("reverse");
  return MakeOp(op);
}

}  // namespace

absl::StatusOr<Shape> ReduceOp::KeptShape(const Operands& operands) const {
  return MarkReduced(*this, operands, 1);
}

absl::Status ReduceOp::Infer(InferContext& context) const {
  constexpr int64_t kRemoved = -1;
  ABSL_ASSIGN_OR_RETURN(Shape shape,
                        MarkReduced(*this, context, keep_dims ? 1 : kRemoved));
  shape.erase(std::remove(shape.begin(), shape.end(), kRemoved), shape.end());
  return context.SetOutput(0, shape);
}

absl::Status ArgReduceOp::Infer(InferContext& context) const {
  Shape shape = context.shape(0);
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, shape.size()));
  if (shape[along] == 0)
    return Invalid("axis ", along, " of shape ", ShapeString(shape),
                   " has no element to choose");
  shape[along] = 1;
  if (!keep_dims) shape.erase(shape.begin() + along);
  return context.SetOutput(0, shape);
}

absl::Status CumulativeOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "axis"));
  ABSL_RETURN_IF_ERROR(
      NormalizeAxis(IntsOf(context, 1)[0], context.rank(0)).status());
  return context.SetOutput(0, context.shape(0));
}

void RegisterReductionOps(OpRegistry& registry) {
  for (const auto& [name, kind] : kReduceNames) {
    registry.Add(name, [kind](ParseContext& context) {
      return ParseReduce(kind, context);
    });
  }
  registry.Add("ArgMax", ParseArgReduce<true>);
  registry.Add("ArgMin", ParseArgReduce<false>);
  registry.Add("CumProd", ParseCumulative<true>);
  registry.Add("CumSum", ParseCumulative<false>);
}

}  // namespace ortolan
