#include "runtime/ops/normalization.h"

#include <algorithm>
#include <iterator>

#include "runtime/ir/op_registry.h"
#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::StatusOr<OpPtr> ParseBatchNorm(ParseContext& context) {
  BatchNormOp op;
  op.epsilon = context.Float("epsilon");
  op.momentum = context.Float("momentum");
  // Before opset 7 the parameters are per channel whatever `spatial` says.
  op.spatial = context.opset() < 7 || context.Bool("spatial", true);
  bool has_statistics = false;
  for (int i = 1; i < context.num_outputs(); ++i)
    has_statistics |= context.has_output(i);
  op.training = context.Bool("training_mode", has_statistics);
  if (has_statistics && !op.training)
    return Invalid("running statistics are outputs only if training_mode is 1");
  return MakeOp(op);
}

LayerNormOp ParseLayerNormAttributes(ParseContext& context, bool rms) {
  LayerNormOp op;
  op.axis = context.Int("axis", -1);
  op.epsilon = context.Float("epsilon", 1e-5f);
  op.rms = rms;
  return op;
}

absl::StatusOr<OpPtr> ParseLayerNorm(ParseContext& context) {
  const DataType stash = context.Type("stash_type", DataType::kFloat);
  if (!IsFloating(stash))
    return Invalid("stash_type is ", stash, ", but must be a floating type");
  context.SetOutputType(1, stash);
  context.SetOutputType(2, stash);
  return MakeOp(ParseLayerNormAttributes(context, false));
}

absl::StatusOr<OpPtr> ParseRmsNorm(ParseContext& context) {
  return MakeOp(ParseLayerNormAttributes(context, true));
}

absl::StatusOr<OpPtr> ParseSimplifiedLayerNorm(ParseContext& context) {
  const LayerNormOp op = ParseLayerNormAttributes(context, true);
  if (!context.has_output(1)) return MakeOp(op);
  // Its second output is LayerNormOp's third.
  const std::vector<ValueId> outputs = Expansion(context).InternalMany(
      "RmsNormalization", {context.input(0), context.input(1)}, 3,
      {{"axis", op.axis}, {"epsilon", op.epsilon}});
  context.BindOutput(0, outputs[0]);
  context.BindOutput(1, outputs[2]);
  return Expanded();
}

absl::StatusOr<OpPtr> ParseInstanceNorm(ParseContext& context) {
  GroupNormOp op;
  op.epsilon = context.Float("epsilon");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseGroupNorm(ParseContext& context) {
  GroupNormOp op;
  op.epsilon = context.Float("epsilon");
  op.groups = context.Int("num_groups");
  if (op.groups < 1)
    return Invalid("num_groups is ", op.groups, ", but must be positive");
  return MakeOp(op);
}

// Centres before squaring, which the schema's function body does not.
absl::StatusOr<OpPtr> ParseMeanVarianceNorm(ParseContext& context) {
  Expansion graph(context);
  const DataType type = context.element_type(0);
  const ValueId x =
      graph.Cast(context.input(0), IsHalf(type) ? DataType::kFloat : type);
  const ValueId axes = graph.Ints(context.Ints("axes"));
  const ValueId centred =
      graph.Emit("Sub", {x, graph.Emit("ReduceMean", {x, axes})});
  const ValueId variance =
      graph.Emit("ReduceMean", {graph.Emit("Mul", {centred, centred}), axes});
  const ValueId deviation =
      graph.Add(graph.Emit("Sqrt", {variance}), graph.Scalar(1e-9, x));
  return graph.Finish(
      graph.Cast(graph.Emit("Div", {centred, deviation}), type));
}

absl::StatusOr<OpPtr> ParseLpNorm(ParseContext& context) {
  LpNormOp op;
  op.axis = context.Int("axis");
  op.p = context.Int("p");
  if (op.p != 1 && op.p != 2)
    return Invalid("p is ", op.p, ", but must be 1 or 2");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseLrn(ParseContext& context) {
  LrnOp op;
  op.size = context.Int("size");
  op.alpha = context.Float("alpha");
  op.beta = context.Float("beta");
  op.bias = context.Float("bias");
  if (op.size < 1)
    return Invalid("size is ", op.size, ", but must be positive");
  return MakeOp(op);
}

}  // namespace

absl::Status BatchNormOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectMinRank(context, 0, "X", 1));
  const ShapeView x = context.shape(0);
  const Shape parameters = x.size() == 1 ? Shape{1}
                           : spatial     ? Shape{x[1]}
                                         : Shape(x.begin() + 1, x.end());
  static constexpr std::string_view kNames[] = {"X", "scale", "bias", "mean",
                                                "variance"};
  for (int i = 1; i < std::ssize(kNames); ++i) {
    ABSL_RETURN_IF_ERROR(ExpectShape(context, i, kNames[i], parameters));
    ABSL_RETURN_IF_ERROR(context.SetOutput(i, parameters));
  }
  return context.SetOutput(0, x);
}

absl::Status LayerNormOp::Infer(InferContext& context) const {
  Shape shape = context.shape(0);
  ABSL_ASSIGN_OR_RETURN(const int first, NormalizeAxis(axis, context.rank(0)));
  ABSL_RETURN_IF_ERROR(ExpectBroadcast(context, 1, "scale", shape));
  ABSL_RETURN_IF_ERROR(ExpectBroadcast(context, 2, "bias", shape));
  ABSL_RETURN_IF_ERROR(context.SetOutput(0, shape));
  std::fill(shape.begin() + first, shape.end(), 1);
  ABSL_RETURN_IF_ERROR(context.SetOutput(1, shape));
  return context.SetOutput(2, shape);
}

absl::Status GroupNormOp::CheckParameters(const Operands& operands,
                                          int64_t channels) const {
  if (groups != 0 && channels % groups != 0)
    return Invalid("num_groups is ", groups, ", which does not divide ",
                   channels, " channels");
  const bool per_group =
      operands.has_input(1) && operands.input(1).size() == Groups(channels);
  const int64_t size = per_group ? Groups(channels) : channels;
  ABSL_RETURN_IF_ERROR(ExpectShape(operands, 1, "scale", {size}));
  return ExpectShape(operands, 2, "bias", {size});
}

absl::Status GroupNormOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectMinRank(context, 0, "X", 2));
  ABSL_RETURN_IF_ERROR(CheckParameters(context, context.shape(0)[1]));
  return context.SetOutput(0, context.shape(0));
}

absl::Status LpNormOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(NormalizeAxis(axis, context.rank(0)).status());
  return context.SetOutput(0, context.shape(0));
}

absl::Status LrnOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectMinRank(context, 0, "X", 2));
  return context.SetOutput(0, context.shape(0));
}

void RegisterNormalizationOps(OpRegistry& registry) {
  registry.Add("BatchNormalization", ParseBatchNorm);
  // Optimised models hold this at opsets that have no schema for it.
  registry.Add(kOnnxDomain, "LayerNormalization", ParseLayerNorm,
               "x:T, scale:V, bias?:V -> y:V, mean?:U, inverse_deviation?:U; "
               "T=float|double|float16|bfloat16; "
               "V=float|double|float16|bfloat16; U=float|double|bfloat16");
  registry.Add("RMSNormalization", ParseRmsNorm);
  registry.Add(
      kOnnxDomain, "SimplifiedLayerNormalization", ParseSimplifiedLayerNorm,
      "x:T, scale:V -> y:V, inverse_deviation?:float; "
      "T=float|double|float16|bfloat16; V=float|double|float16|bfloat16");
  registry.Add(
      kInternalDomain, "RmsNormalization", ParseRmsNorm,
      "x:T, scale:V -> y:V, mean:float, inverse_deviation:float; "
      "T=float|double|float16|bfloat16; V=float|double|float16|bfloat16");
  registry.Add("InstanceNormalization", ParseInstanceNorm);
  registry.Add("GroupNormalization", ParseGroupNorm);
  registry.Add("MeanVarianceNormalization", ParseMeanVarianceNorm);
  registry.Add("LpNormalization", ParseLpNorm);
  registry.Add("LRN", ParseLrn);
}

}  // namespace ortolan
