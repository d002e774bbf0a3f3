#include "runtime/ops/control_flow.h"

#include <utility>

#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::Status Forward(int subgraph, absl::Span<const Value> inputs,
                     RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Value> results,
                        context.RunSubgraph(subgraph, inputs));
  for (int i = 0; i < context.num_outputs(); ++i)
    ABSL_RETURN_IF_ERROR(context.SetOutput(i, results[i]));
  return absl::OkStatus();
}

absl::StatusOr<OpPtr> ParseIf(ParseContext& context) {
  ABSL_ASSIGN_OR_RETURN(std::vector<ValueType> types,
                        context.AddSubgraph("then_branch", {}));
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueType> others,
                        context.AddSubgraph("else_branch", {}));
  if (types.size() != others.size())
    return Invalid("then_branch has ", types.size(),
                   " outputs, but else_branch has ", others.size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (ValueType::OptionalOf(types[i]) != ValueType::OptionalOf(others[i])) {
      return Invalid("output ", i, " is ", types[i], " in then_branch, but ",
                     others[i], " in else_branch");
    }
    types[i].optional |= others[i].optional;
  }
  ABSL_RETURN_IF_ERROR(SetOutputTypes(context, types));
  return MakeOp(IfOp());
}

// Passes one tensor through a subgraph that keeps its type.
struct ApplyOp : ControlFlowOp {
  absl::Status Run(RunContext& context) const override {
    return Forward(0, {&context.input_value(0), 1}, context);
  }
};

absl::StatusOr<OpPtr> ParseApply(ParseContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueType> types,
                        context.AddSubgraph("body", {context.input_type(0)}));
  if (types != std::vector{context.input_type(0)})
    return Invalid("the graph must have one output, of type ",
                   context.input_type(0));
  return MakeOp(ApplyOp());
}

struct SequenceMapOp : ControlFlowOp {
  absl::Status Run(RunContext& context) const override {
    const size_t length = context.input_value(0).items().size();
    for (int i = 1; i < context.num_inputs(); ++i) {
      const Value& input = context.input_value(i);
      if (!input.is_tensor() && input.items().size() != length) {
        return Invalid("input ", i, " has ", input.items().size(),
                       " items, but input 0 has ", length);
      }
    }
    std::vector<std::vector<Value>> sequences(item_types.size());
    std::vector<Value> arguments(context.num_inputs());
    for (size_t item = 0; item < length; ++item) {
      for (int i = 0; i < context.num_inputs(); ++i) {
        const Value& input = context.input_value(i);
        arguments[i] = input.is_tensor() ? input : input.items()[item];
      }
      ABSL_ASSIGN_OR_RETURN(std::vector<Value> results,
                            RunIteration(context, arguments));
      for (size_t i = 0; i < results.size(); ++i)
        sequences[i].push_back(std::move(results[i]));
    }
    for (int i = 0; i < context.num_outputs(); ++i) {
      ABSL_RETURN_IF_ERROR(context.SetOutput(
          i, Value::Sequence(item_types[i], std::move(sequences[i]))));
    }
    return absl::OkStatus();
  }

  std::vector<ValueType> item_types;
};

absl::StatusOr<OpPtr> ParseSequenceMap(ParseContext& context) {
  std::vector<ValueType> types;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) return Invalid("input ", i, " is omitted");
    types.emplace_back(context.element_type(i));
  }
  SequenceMapOp op;
  ABSL_ASSIGN_OR_RETURN(op.item_types, context.AddSubgraph("body", types));
  types.clear();
  for (const ValueType& type : op.item_types) {
    if (!type.is_tensor())
      return Invalid("the body gives ", type, ", but must give tensors");
    types.push_back(ValueType::SequenceOf(type));
  }
  ABSL_RETURN_IF_ERROR(SetOutputTypes(context, types));
  return MakeOp(op);
}

}  // namespace

absl::StatusOr<Kernel> ControlFlowOp::CreateKernel() const {
  return SimpleKernel([this](RunContext& context) { return Run(context); });
}

absl::Status IfOp::Infer(InferContext& context) const {
  return ExpectSize(context, 0, "cond", 1);
}

absl::Status IfOp::Run(RunContext& context) const {
  return Forward(*context.input(0).data<bool>() ? 0 : 1, {}, context);
}

absl::Status SetOutputTypes(ParseContext& context,
                            absl::Span<const ValueType> types) {
  if (context.num_outputs() > std::ssize(types))
    return Invalid("it has ", context.num_outputs(),
                   " outputs, but its graph gives ", types.size());
  for (int i = 0; i < context.num_outputs(); ++i)
    context.SetOutputType(i, types[i]);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Value>> RunIteration(
    const RunContext& context, absl::Span<const Value> inputs) {
  ABSL_RETURN_IF_ERROR(context.CheckCancelled());
  ABSL_ASSIGN_OR_RETURN(std::vector<Value> results,
                        context.RunSubgraph(0, inputs));
  for (Value& result : results) {
    if (result.is_tensor() && result.tensor().owner() == nullptr) {
      ABSL_ASSIGN_OR_RETURN(result, result.Retain());
    }
  }
  return results;
}

void RegisterControlFlowOps(OpRegistry& registry) {
  registry.Add("If", ParseIf);
  registry.Add("SequenceMap", ParseSequenceMap);
  registry.Add(kInternalDomain, "Apply", ParseApply,
               "x:T -> y:T; T=float|double|float16|bfloat16");
}

}  // namespace ortolan
