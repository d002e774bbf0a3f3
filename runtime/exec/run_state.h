#ifndef ORTOLAN_RUNTIME_EXEC_RUN_STATE_H_
#define ORTOLAN_RUNTIME_EXEC_RUN_STATE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/exec/run_options.h"

namespace ortolan {

// What one run shares with the runs of its subgraphs.
class RunState {
 public:
  explicit RunState(const RunOptions& options) : options_(options) {}

  absl::Status CheckCancelled() {
    if (options_.terminate != nullptr &&
        options_.terminate->load(std::memory_order_relaxed)) {
      return absl::CancelledError("the run was stopped by the terminate flag");
    }
    return options_.poll ? Poll() : absl::OkStatus();
  }
  std::vector<StepTiming>* profile() const { return options_.profile; }

  // How many subgraphs deep the run is.
  int depth = 0;

 private:
  absl::Status Poll();

  const RunOptions& options_;
  int64_t next_poll_ms_ = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_RUN_STATE_H_
