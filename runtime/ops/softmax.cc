#include "runtime/ops/softmax.h"

#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {
namespace {

template <typename OpType>
OpPtr WithAxis(ParseContext& context, OpType op) {
  op.axis = context.Int("axis");
  op.flatten = context.opset() < 13 && op.axis != -1;
  return MakeOp(op);
}

OpPtr ParseSoftmax(ParseContext& context, bool log) {
  SoftmaxOp op;
  op.log = log;
  return WithAxis(context, op);
}

// The schema's function body refuses bfloat16 before opset 22.
OpPtr ExpandCrossEntropyLoss(ParseContext& context) {
  Attributes attributes = {{"reduction", context.String("reduction")}};
  if (context.Has("ignore_index"))
    attributes["ignore_index"] = context.Int("ignore_index");
  const ValueId log_probabilities =
      context.Emit("LogSoftmax", {context.input(0)}, {{"axis", int64_t{1}}});
  std::vector<ValueId> inputs = {log_probabilities, context.input(1)};
  if (context.has_input(2)) inputs.push_back(context.input(2));
  context.BindOutput(
      0, context.Emit("NegativeLogLikelihoodLoss", inputs, attributes));
  context.BindOutput(1, log_probabilities);
  return Expanded();
}

}  // namespace

AxisLanes LaneOp::Lanes(ShapeView shape) const {
  const int rank = static_cast<int>(shape.size());
  const int first = static_cast<int>(axis < 0 ? axis + rank : axis);
  return AxisLanes::Of(shape, first, flatten ? rank : first + 1);
}

absl::Status LaneOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(NormalizeAxis(axis, context.rank(0)).status());
  return context.SetOutput(0, context.shape(0));
}

void RegisterSoftmaxOps(OpRegistry& registry) {
  registry.Add("Softmax", [](ParseContext& context) {
    return ParseSoftmax(context, false);
  });
  registry.Add("LogSoftmax", [](ParseContext& context) {
    return ParseSoftmax(context, true);
  });
  registry.Add("SoftmaxCrossEntropyLoss", ExpandCrossEntropyLoss);
  registry.Add("Hardmax", [](ParseContext& context) {
    return WithAxis(context, HardmaxOp());
  });
}

}  // namespace ortolan
