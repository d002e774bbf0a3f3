#include "runtime/exec/workspace.h"

#include <chrono>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/exec/executor.h"

namespace ortolan {
namespace {

int64_t NowNs() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

}  // namespace

absl::Status Workspace::Run(absl::Span<const Value* const> inputs,
                            absl::Span<const Value> destinations,
                            absl::Span<Value> results, RunState& state) {
  state_ = &state;
  destinations_ = destinations;
  absl::Status status = CatchExceptions([&] { return RunSegments(inputs); });
  arena_.EndRun();
  if (!status.ok()) {
    for (Value& slot : slots_) slot = Value();
    return status;
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    const ValueId id = program_.outputs[i];
    const ProgramValue& value = program_.values[id];
    if (value.output_index != i) {
      results[i] = results[value.output_index];
    } else if (value.constant.is_none()) {
      results[i] = std::exchange(slots_[id], Value());
    } else {
      results[i] = value.constant;
    }
  }
  return status;
}

absl::Status Workspace::RunSegments(absl::Span<const Value* const> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ProgramValue& input = program_.values[program_.inputs[i]];
    if (!HasType(*inputs[i], input.type))
      return Invalid("the graph's input ", i, " must be ", input.type);
    if (input.last_use >= 0) slots_[program_.inputs[i]] = *inputs[i];
  }
  ABSL_RETURN_IF_ERROR(state_->CheckCancelled());
  for (size_t segment = 0; segment < program_.segments.size(); ++segment) {
    ABSL_ASSIGN_OR_RETURN(Plan * plan, plans_.Get(segment));
    ABSL_RETURN_IF_ERROR(arena_.Reserve(plan->arena_bytes));
    plan->Bind(arena_.data());
    scratch_ = plan->scratch;
    for (const auto& [slot, value] : plan->exports) *slot = *value;
    for (Value* slot : plan->releases) *slot = Value();
    for (const Plan::Action& action : plan->actions) {
      const absl::Status status = CatchExceptions([&] {
        return state_->profile() != nullptr ? RunProfiled(action)
                                            : RunAction(action);
      });
      if (!status.ok())
        return WithContext(action.instruction->node.Label(), status);
      for (Value* slot : action.releases) *slot = Value();
      ABSL_RETURN_IF_ERROR(state_->CheckCancelled());
    }
  }
  return absl::OkStatus();
}

absl::Status Workspace::RunAction(const Plan::Action& action) {
  for (const Plan::Fill& fill : action.fills)
    ABSL_RETURN_IF_ERROR(FillSlot(action, fill));
  if (!action.step.run) return absl::OkStatus();
  action_ = &action;
  const Instruction& instruction = *action.instruction;
  const Operands operands(
      absl::MakeSpan(action.inputs.data(),
                     action.inputs.size() - instruction.node.num_captures),
      action.outputs);
  RunContext context(operands, program_.threads, arena_.data(),
                     scratch_.shared_bytes, scratch_.thread_bytes, this);
  ABSL_RETURN_IF_ERROR(action.step.run(context));
  return instruction.traits.late_outputs ? CheckLateOutputs(action)
                                         : absl::OkStatus();
}

absl::Status Workspace::RunProfiled(const Plan::Action& action) {
  const int64_t start = NowNs();
  absl::Status status = RunAction(action);
  const int64_t duration = NowNs() - start;
  const Instruction& instruction = *action.instruction;
  if (action.step.run) {
    state_->profile()->push_back({instruction.node.name,
                                  action.chained_types.empty()
                                      ? instruction.node.op_type
                                      : action.chained_types,
                                  instruction.chosen.backend, start, duration,
                                  action.step.flops, state_->depth});
  }
  return status;
}

absl::Status Workspace::FillSlot(const Plan::Action& action,
                                 const Plan::Fill& fill) const {
  const OpTraits& traits = action.instruction->traits;
  const Tensor& pattern = fill.pattern->tensor();
  const Tensor* destination = fill.output_index >= 0 && !destinations_.empty()
                                  ? &destinations_[fill.output_index].tensor()
                                  : nullptr;
  if (destination != nullptr && destination->type() != pattern.type())
    destination = nullptr;
  if (traits.late_outputs) {
    // AllocateOutput takes the caller's tensor if it turns out to fit.
    const bool offered = destination != nullptr && destination->size() > 0 &&
                         pattern.type() != DataType::kString;
    *fill.slot = offered ? *destination : UnshapedOutput(pattern.type());
    return absl::OkStatus();
  }
  if (traits.view) {
    *fill.slot = action.inputs[0]->tensor().Reshaped(pattern.shape());
    return absl::OkStatus();
  }
  if (destination != nullptr && destination->size() == pattern.size()) {
    *fill.slot = destination->Reshaped(pattern.shape());
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(*fill.slot,
                        Tensor::Allocate(pattern.type(), pattern.shape()));
  return absl::OkStatus();
}

absl::Status Workspace::CheckLateOutputs(const Plan::Action& action) const {
  for (size_t i = 0; i < action.outputs.size(); ++i) {
    const Value* output = action.outputs[i];
    if (output == nullptr) continue;
    if (output->tensor().size() > 0 && output->tensor().data() == nullptr)
      return Invalid("it left output ", i, " unset");
    const ValueType type =
        program_.values[action.instruction->node.outputs[i]].type;
    if (!HasType(*output, type))
      return Invalid("output ", i, " is ",
                     output->is_none() ? "empty" : output->type().ToString(),
                     ", but must be ", type);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Value>> Workspace::RunSubgraph(
    int index, absl::Span<const Value> inputs) {
  const Instruction& instruction = *action_->instruction;
  const Executor& executor = *instruction.subprograms[index];
  absl::InlinedVector<const Value*, 16> arguments;
  for (const Value& input : inputs) arguments.push_back(&input);
  arguments.insert(arguments.end(),
                   action_->inputs.end() - instruction.node.num_captures,
                   action_->inputs.end());
  std::vector<Value> results(executor.program().outputs.size());
  ++state_->depth;
  const absl::Cleanup leave = [this] { --state_->depth; };
  ABSL_RETURN_IF_ERROR(
      executor.Run(arguments, {}, absl::MakeSpan(results), *state_));
  return results;
}

}  // namespace ortolan
