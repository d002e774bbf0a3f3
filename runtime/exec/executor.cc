#include "runtime/exec/executor.h"

#include <memory>

#include "runtime/exec/workspace.h"

namespace ortolan {

Executor::~Executor() {
  for (std::atomic<Workspace*>& entry : idle_) delete entry.load();
}

absl::Status Executor::Run(absl::Span<const Value* const> inputs,
                           absl::Span<const Value> destinations,
                           absl::Span<Value> results, RunState& state) const {
  std::unique_ptr<Workspace> workspace;
  for (std::atomic<Workspace*>& entry : idle_) {
    if (entry.load(std::memory_order_relaxed) != nullptr)
      workspace.reset(entry.exchange(nullptr));
    if (workspace != nullptr) break;
  }
  if (workspace == nullptr) workspace = std::make_unique<Workspace>(program_);
  absl::Status status = workspace->Run(inputs, destinations, results, state);
  for (std::atomic<Workspace*>& entry : idle_) {
    workspace.reset(entry.exchange(workspace.release()));
    if (workspace == nullptr) break;
  }
  return status;
}

void Executor::AppendPlacements(std::vector<Placement>& placements) const {
  for (const Instruction& instruction : program_.instructions) {
    placements.push_back({instruction.node.name, instruction.node.op_type,
                          instruction.chosen.backend,
                          instruction.chosen.fallback_reason});
    for (const std::shared_ptr<Executor>& subprogram : instruction.subprograms)
      subprogram->AppendPlacements(placements);
  }
}

}  // namespace ortolan
