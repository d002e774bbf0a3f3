#include "runtime/ops/containers.h"

#include <variant>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"

namespace ortolan {
namespace {

ValueType ItemType(ValueType sequence) {
  sequence.sequence = false;
  return sequence;
}

OpPtr Construct(ValueType item_type, ParseContext& context) {
  context.SetOutputType(0, ValueType::SequenceOf(item_type));
  SequenceConstructOp op;
  op.item_type = item_type;
  return MakeOp(op);
}

OpPtr ParseSequenceEmpty(ParseContext& context) {
  return Construct(context.Type("dtype", DataType::kFloat), context);
}

absl::StatusOr<OpPtr> ParseSequenceConstruct(ParseContext& context) {
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) return Invalid("input ", i, " is missing");
  }
  return Construct(context.input_type(0), context);
}

absl::StatusOr<OpPtr> ParseSequenceInsert(ParseContext& context) {
  if (context.input_type(1) != ItemType(context.input_type(0))) {
    return Invalid("cannot insert a ", context.input_type(1), " into a ",
                   context.input_type(0));
  }
  return MakeOp(SequenceInsertOp());
}

OpPtr ParseSequenceAt(ParseContext& context) {
  context.SetOutputType(0, ItemType(context.input_type(0)));
  return MakeOp(SequenceAtOp());
}

OpPtr ParseSplitToSequence(ParseContext& context) {
  context.SetOutputType(0, ValueType::SequenceOf(context.input_type(0)));
  SplitToSequenceOp op;
  op.axis = context.Int("axis");
  op.keep_dims = context.has_input(1) || context.Bool("keepdims", true);
  return MakeOp(op);
}

OpPtr ParseConcatFromSequence(ParseContext& context) {
  context.SetOutputType(0, ItemType(context.input_type(0)));
  ConcatFromSequenceOp op;
  op.axis = context.Int("axis");
  op.new_axis = context.Bool("new_axis");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseOptional(ParseContext& context) {
  const ValueType* declared = std::get_if<ValueType>(context.Find("type"));
  if (!context.has_input(0) && declared == nullptr)
    return Invalid("it needs an input or the attribute \"type\"");
  context.SetOutputType(
      0, ValueType::OptionalOf(context.has_input(0) ? context.input_type(0)
                                                    : *declared));
  return MakeOp(OptionalOp());
}

OpPtr ParseOptionalGetElement(ParseContext& context) {
  ValueType type = context.input_type(0);
  type.optional = false;
  context.SetOutputType(0, type);
  return MakeOp(OptionalGetElementOp());
}

}  // namespace

void RegisterContainerOps(OpRegistry& registry) {
  registry.Add("ConcatFromSequence", ParseConcatFromSequence);
  registry.Add("Optional", ParseOptional);
  registry.Add("OptionalGetElement", ParseOptionalGetElement);
  registry.Add("OptionalHasElement", ParsePlain<OptionalHasElementOp>);
  registry.Add("SequenceAt", ParseSequenceAt);
  registry.Add("SequenceConstruct", ParseSequenceConstruct);
  registry.Add("SequenceEmpty", ParseSequenceEmpty);
  registry.Add("SequenceErase", ParsePlain<SequenceEraseOp>);
  registry.Add("SequenceInsert", ParseSequenceInsert);
  registry.Add("SequenceLength", ParsePlain<SequenceLengthOp>);
  registry.Add("SplitToSequence", ParseSplitToSequence);
}

}  // namespace ortolan
