#ifndef ORTOLAN_RUNTIME_EXEC_RUN_OPTIONS_H_
#define ORTOLAN_RUNTIME_EXEC_RUN_OPTIONS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace ortolan {

// One execution of one node.
struct StepTiming {
  std::string node;
  std::string op_type;
  std::string backend;
  // On the steady clock.
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // Zero where the kernel does not count them.
  double flops = 0;
  // 0 in the main graph. A node's duration includes its subgraphs' steps.
  int depth = 0;
};

struct RunOptions {
  // Set it from any thread to end the run with a Cancelled error.
  const std::atomic<bool>* terminate = nullptr;
  // Called on the calling thread about every 50 ms of a long run. An error ends
  // the run with that error.
  std::function<absl::Status()> poll;
  // Receives each step as it ends.
  std::vector<StepTiming>* profile = nullptr;
};

// Which backend runs a node of the optimised graph.
struct Placement {
  std::string node;
  std::string op_type;
  // Empty for a node that needs no kernel, such as Reshape.
  std::string backend;
  // Why the backends before it refused.
  std::string fallback_reason;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_RUN_OPTIONS_H_
