#include "runtime/ops/shape.h"

#include <algorithm>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"

namespace ortolan {
namespace {

OpPtr ParseShape(ParseContext& context) {
  ShapeOp op;
  op.start = context.Int("start", op.start);
  op.end = context.Int("end", op.end);
  return MakeOp(op);
}

OpPtr ParseReshape(ParseContext& context) {
  if (context.opset() < 5)
    context.SetInput(
        1, context.Constant(Tensor::Vector<int64_t>(context.Ints("shape"))));
  ReshapeOp op;
  op.allow_zero = context.Bool("allowzero");
  return MakeOp(op);
}

OpPtr ParseFlatten(ParseContext& context) {
  FlattenOp op;
  op.axis = context.Int("axis");
  return MakeOp(op);
}

template <typename OpType>
OpPtr ParseWithAxes(ParseContext& context) {
  if (context.opset() < 13) MoveIntsToInput(context, "axes", 1);
  return MakeOp(OpType());
}

}  // namespace

IndexRange ShapeOp::Axes(int rank) const {
  const auto resolve = [rank](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return {resolve(start), std::max(resolve(start), resolve(end))};
}

absl::Status ShapeOp::Infer(InferContext& context) const {
  return context.SetOutput(0, {Axes(context.rank(0)).size()});
}

absl::Status DimensionsOp::Infer(InferContext& context) const {
  int64_t length = 0;
  for (const Part& part : parts) {
    const int64_t count =
        part.input < 0 ? 1 : part.axes.Axes(context.rank(part.input)).size();
    if (part.single && count != 1)
      return Invalid("it takes one dimension, from axis ", part.axes.start,
                     ", of shape ", ShapeString(context.shape(part.input)),
                     ", but finds ", count);
    length += count;
  }
  return context.SetOutput(0, scalar ? Shape() : Shape{length});
}

absl::Status SizeOp::Infer(InferContext& context) const {
  return context.SetOutput(0, {});
}

absl::Status ReshapeOp::Infer(InferContext& context) const {
  const Tensor& data = context.input(0);
  if (context.rank(1) > 1 || context.input(1).size() > kMaxRank) {
    return Invalid("the new shape must be a vector of at most ", kMaxRank,
                   " dimensions, but has shape ",
                   ShapeString(context.shape(1)));
  }
  const auto refuse = [&](std::string_view reason) {
    return Invalid("cannot reshape ", ShapeString(data.shape()), " to ",
                   ShapeString(IntsOf(context, 1)), ": ", reason);
  };
  Shape shape = IntsOf(context, 1);
  int64_t* open = nullptr;
  int64_t known = 1;
  for (int i = 0; i < static_cast<int>(shape.size()); ++i) {
    if (shape[i] == -1 && open == nullptr) {
      open = &shape[i];
      continue;
    }
    if (shape[i] < 0)
      return refuse("only one dimension may be negative, and it must be -1");
    if (shape[i] == 0 && !allow_zero) {
      if (i >= data.rank()) return refuse("a 0 has no input dimension to copy");
      shape[i] = data.dim(i);
    }
    known = SaturatingMul(known, shape[i]);
  }
  if (open != nullptr) {
    if (known == 0) return refuse("-1 is ambiguous beside a zero");
    *open = data.size() / known;
    known *= *open;
  }
  if (known != data.size()) return refuse("the numbers of elements differ");
  return context.SetOutput(0, shape);
}

absl::Status FlattenOp::Infer(InferContext& context) const {
  const int rank = context.rank(0);
  if (axis < -rank || axis > rank)
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  const ShapeView shape = context.shape(0);
  const int cut = AxisIndex(axis, rank);
  return context.SetOutput(
      0, {NumElements(shape.first(cut)), NumElements(shape.subspan(cut))});
}

absl::Status SqueezeOp::Infer(InferContext& context) const {
  constexpr int64_t kRemoved = -1;
  const Shape axes = IntsOf(context, 1);
  Shape shape = context.shape(0);
  for (int64_t given : axes) {
    ABSL_ASSIGN_OR_RETURN(const int axis,
                          NormalizeAxis(given, context.rank(0)));
    if (context.shape(0)[axis] != 1) {
      return Invalid("cannot squeeze axis ", given, " of shape ",
                     ShapeString(context.shape(0)), ": it is not 1");
    }
    shape[axis] = kRemoved;
  }
  shape.erase(
      std::remove(shape.begin(), shape.end(), axes.empty() ? 1 : kRemoved),
      shape.end());
  return context.SetOutput(0, shape);
}

absl::Status UnsqueezeOp::Infer(InferContext& context) const {
  const int64_t rank = context.rank(0) + context.input(1).size();
  if (rank > kMaxRank)
    return Invalid("the result would have rank ", rank, ", above the limit of ",
                   kMaxRank);
  ABSL_ASSIGN_OR_RETURN(Shape axes, NormalizeAxes(IntsOf(context, 1), rank));
  std::sort(axes.begin(), axes.end());
  Shape shape = context.shape(0);
  for (int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return context.SetOutput(0, shape);
}

void RegisterShapeOps(OpRegistry& registry) {
  registry.Add("Flatten", ParseFlatten);
  registry.Add("Reshape", ParseReshape);
  registry.Add("Shape", ParseShape);
  registry.Add("Size", ParsePlain<SizeOp>);
  registry.Add("Squeeze", ParseWithAxes<SqueezeOp>);
  registry.Add("Unsqueeze", ParseWithAxes<UnsqueezeOp>);
}

}  // namespace ortolan
