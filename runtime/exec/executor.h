#ifndef ORTOLAN_RUNTIME_EXEC_EXECUTOR_H_
#define ORTOLAN_RUNTIME_EXEC_EXECUTOR_H_

#include <array>
#include <atomic>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/exec/program.h"
#include "runtime/exec/run_state.h"

namespace ortolan {

class Workspace;

// Runs a program from any number of threads, each in a workspace of its own.
class Executor {
 public:
  explicit Executor(Program program) : program_(std::move(program)) {}
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const Program& program() const { return program_; }

  // A result may share memory with an input, a constant or another result.
  //
  // `destinations` is empty, or has an entry for each result. One that holds a
  // tensor offers its memory, which must overlap no input, for that result.
  absl::Status Run(absl::Span<const Value* const> inputs,
                   absl::Span<const Value> destinations,
                   absl::Span<Value> results, RunState& state) const;

  void AppendPlacements(std::vector<Placement>& placements) const;

 private:
  Program program_;
  // Not under a lock, which a fork could leave held. Null where empty.
  mutable std::array<std::atomic<Workspace*>, 64> idle_ = {};
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_EXECUTOR_H_
