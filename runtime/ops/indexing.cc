#include "runtime/ops/indexing.h"

#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"

namespace ortolan {
namespace {

Shape Joined(ShapeView head, ShapeView tail) {
  Shape shape(head.begin(), head.end());
  shape.insert(shape.end(), tail.begin(), tail.end());
  return shape;
}

absl::Status IndicesDoNotFit(const Operands& operands) {
  return Invalid("indices of shape ", ShapeString(operands.shape(1)),
                 " do not fit data of shape ", ShapeString(operands.shape(0)));
}

// For GatherElements and ScatterElements.
absl::Status CheckElementIndices(const Operands& operands, int64_t axis) {
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, operands.rank(0)));
  if (operands.rank(1) != operands.rank(0)) return IndicesDoNotFit(operands);
  for (int d = 0; d < operands.rank(0); ++d) {
    if (d != along && operands.shape(1)[d] > operands.shape(0)[d])
      return IndicesDoNotFit(operands);
  }
  return absl::OkStatus();
}

// The shape of the slices that the index tuples of GatherND or ScatterND pick.
absl::StatusOr<Shape> PickedShape(const Operands& operands,
                                  int64_t batch_dims) {
  const ShapeView data = operands.shape(0);
  const ShapeView indices = operands.shape(1);
  if (batch_dims >= operands.rank(1) ||
      batch_dims + indices.back() > operands.rank(0) ||
      data.first(batch_dims) != indices.first(batch_dims)) {
    return IndicesDoNotFit(operands);
  }
  return Joined(indices.first(indices.size() - 1),
                data.subspan(batch_dims + indices.back()));
}

absl::Status CheckUpdates(const Operands& operands, const Shape& wanted) {
  if (operands.shape(2) == wanted) return absl::OkStatus();
  return Invalid("updates have shape ", ShapeString(operands.shape(2)),
                 ", but the indices need ", ShapeString(wanted));
}

absl::Status CheckOptionalAxis(const Operands& operands,
                               std::optional<int64_t> axis) {
  return axis ? NormalizeAxis(*axis, operands.rank(0)).status()
              : absl::OkStatus();
}

std::optional<int64_t> ParseOptionalAxis(ParseContext& context) {
  if (!context.Has("axis")) return std::nullopt;
  return context.Int("axis");
}

std::optional<BinaryKind> ParseReduction(ParseContext& context) {
  constexpr std::optional<BinaryKind> kKinds[] = {
      std::nullopt, BinaryKind::kAdd, BinaryKind::kMul, BinaryKind::kMax,
      BinaryKind::kMin};
  const std::optional<BinaryKind> kind =
      kKinds[context.Choice("reduction", {"none", "add", "mul", "max", "min"})];
  const DataType type = context.element_type(0);
  if (kind && !IsFloating(type) && !IsInteger(type) &&
      type != DataType::kBool) {
    context.Fail(Unsupported("reduction \"", context.String("reduction"),
                             "\" is not defined on ", type));
  }
  return kind;
}

OpPtr ParseGather(ParseContext& context) {
  return MakeOp(GatherOp(context.Int("axis")));
}

OpPtr ParseGatherElements(ParseContext& context) {
  GatherElementsOp op;
  op.axis = context.Int("axis");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseGatherND(ParseContext& context) {
  GatherNDOp op;
  op.batch_dims = context.Int("batch_dims", 0);
  if (op.batch_dims < 0)
    return Invalid("batch_dims is negative: ", op.batch_dims);
  return MakeOp(op);
}

OpPtr ParseScatterElements(ParseContext& context) {
  ScatterElementsOp op;
  op.axis = context.Int("axis");
  op.reduction = ParseReduction(context);
  return MakeOp(op);
}

OpPtr ParseScatterND(ParseContext& context) {
  ScatterNDOp op;
  op.reduction = ParseReduction(context);
  return MakeOp(op);
}

OpPtr ParseTensorScatter(ParseContext& context) {
  TensorScatterOp op;
  op.axis = context.Int("axis");
  op.circular = context.Choice("mode", {"linear", "circular"}) == 1;
  return MakeOp(op);
}

OpPtr ParseOneHot(ParseContext& context) {
  OneHotOp op;
  op.axis = context.Int("axis");
  op.negative_indices = context.opset() >= 11;
  return MakeOp(op);
}

OpPtr ParseCompress(ParseContext& context) {
  CompressOp op;
  op.axis = ParseOptionalAxis(context);
  return MakeOp(op);
}

OpPtr ParseUnique(ParseContext& context) {
  UniqueOp op;
  op.axis = ParseOptionalAxis(context);
  op.sorted = context.Bool("sorted", true);
  return MakeOp(op);
}

OpPtr ParseTopK(ParseContext& context) {
  if (context.opset() < 10)
    context.SetInput(
        1, context.Constant(Tensor::Vector<int64_t>({context.Int("k")})));
  TopKOp op;
  op.axis = context.Int("axis");
  op.largest = context.Bool("largest", true);
  return MakeOp(op);
}

}  // namespace

absl::Status IndexOutOfRange(int64_t index, int64_t size) {
  return Invalid("index ", index, " is out of range for an axis of ", size,
                 " elements");
}

absl::Status GatherOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, context.rank(0)));
  const ShapeView data = context.shape(0);
  return context.SetOutput(0,
                           Joined(Joined(data.first(along), context.shape(1)),
                                  data.subspan(along + 1)));
}

absl::Status GatherElementsOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(CheckElementIndices(context, axis));
  return context.SetOutput(0, context.shape(1));
}

absl::Status GatherNDOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Shape shape, PickedShape(context, batch_dims));
  return context.SetOutput(0, shape);
}

absl::Status ScatterElementsOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(CheckElementIndices(context, axis));
  ABSL_RETURN_IF_ERROR(CheckUpdates(context, context.shape(1)));
  return context.SetOutput(0, context.shape(0));
}

absl::Status ScatterNDOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Shape picked, PickedShape(context, 0));
  ABSL_RETURN_IF_ERROR(CheckUpdates(context, picked));
  return context.SetOutput(0, context.shape(0));
}

absl::Status TensorScatterOp::Infer(InferContext& context) const {
  const Shape& cache = context.shape(0);
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, cache.size()));
  if (along == 0)
    return Invalid("the sequence axis must not be the batch axis");
  Shape stretched = context.shape(1);
  if (stretched.size() == cache.size() && stretched[along] < cache[along])
    stretched[along] = cache[along];
  if (stretched != cache) {
    return Invalid("an update of shape ", ShapeString(context.shape(1)),
                   " does not fit a cache of shape ", ShapeString(cache));
  }
  if (context.has_input(2) && context.shape(2) != Shape{cache[0]}) {
    return Invalid("write_indices has shape ", ShapeString(context.shape(2)),
                   ", but the batch size is ", cache[0]);
  }
  return context.SetOutput(0, cache);
}

absl::Status OneHotOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "depth"));
  if (context.input(2).size() != 2)
    return Invalid("values must have two elements, but has shape ",
                   ShapeString(context.shape(2)));
  ABSL_ASSIGN_OR_RETURN(const int along,
                        NormalizeAxis(axis, context.rank(0) + 1));
  const int64_t depth = IntsOf(context, 1)[0];
  if (depth < 0) return Invalid("depth is negative: ", depth);
  Shape shape = context.shape(0);
  shape.insert(shape.begin() + along, depth);
  return context.SetOutput(0, shape);
}

absl::Status CompressOp::Infer(InferContext& context) const {
  if (context.rank(1) != 1)
    return Invalid("the condition must be a vector, but has shape ",
                   ShapeString(context.shape(1)));
  return CheckOptionalAxis(context, axis);
}

absl::Status NonZeroOp::Infer(InferContext& /*context*/) const {
  return absl::OkStatus();
}

absl::Status UniqueOp::Infer(InferContext& context) const {
  return CheckOptionalAxis(context, axis);
}

absl::Status TopKOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "K"));
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, context.rank(0)));
  const int64_t k = IntsOf(context, 1)[0];
  Shape shape = context.shape(0);
  if (k < 0 || k > shape[along])
    return Invalid("K is ", k, ", but axis ", along, " has ", shape[along],
                   " elements");
  shape[along] = k;
  ABSL_RETURN_IF_ERROR(context.SetOutput(0, shape));
  return context.SetOutput(1, shape);
}

void RegisterIndexingOps(OpRegistry& registry) {
  registry.Add("Compress", ParseCompress);
  registry.Add("Gather", ParseGather);
  registry.Add("GatherElements", ParseGatherElements);
  registry.Add("GatherND", ParseGatherND);
  registry.Add("NonZero", ParsePlain<NonZeroOp>);
  registry.Add("OneHot", ParseOneHot);
  registry.Add("Scatter", ParseScatterElements);
  registry.Add("ScatterElements", ParseScatterElements);
  registry.Add("ScatterND", ParseScatterND);
  registry.Add("TensorScatter", ParseTensorScatter);
  registry.Add("TopK", ParseTopK);
  registry.Add("Unique", ParseUnique);
}

}  // namespace ortolan
