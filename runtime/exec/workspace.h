#ifndef ORTOLAN_RUNTIME_EXEC_WORKSPACE_H_
#define ORTOLAN_RUNTIME_EXEC_WORKSPACE_H_

#include <vector>

#include "runtime/exec/arena.h"
#include "runtime/exec/plan_cache.h"
#include "runtime/exec/run_state.h"

namespace ortolan {

// All that a run of a program changes: its slots, its plans and its arena.
// Serves one run at a time, and so needs no locks.
class Workspace final : private RunEnvironment {
 public:
  explicit Workspace(const Program& program)
      : program_(program),
        slots_(program.values.size()),
        plans_(program, absl::MakeSpan(slots_)) {}

  // See Executor::Run.
  absl::Status Run(absl::Span<const Value* const> inputs,
                   absl::Span<const Value> destinations,
                   absl::Span<Value> results, RunState& state);

 private:
  absl::Status RunSegments(absl::Span<const Value* const> inputs);
  absl::Status RunAction(const Plan::Action& action);
  absl::Status RunProfiled(const Plan::Action& action);
  absl::Status FillSlot(const Plan::Action& action,
                        const Plan::Fill& fill) const;
  absl::Status CheckLateOutputs(const Plan::Action& action) const;

  absl::Status CheckCancelled() override { return state_->CheckCancelled(); }
  absl::StatusOr<std::vector<Value>> RunSubgraph(
      int index, absl::Span<const Value> inputs) override;

  const Program& program_;
  std::vector<Value> slots_;
  PlanCache plans_;
  Arena arena_;

  // Of the run in progress.
  RunState* state_ = nullptr;
  absl::Span<const Value> destinations_;
  ScratchLayout scratch_;
  const Plan::Action* action_ = nullptr;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_WORKSPACE_H_
