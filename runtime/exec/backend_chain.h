#ifndef ORTOLAN_RUNTIME_EXEC_BACKEND_CHAIN_H_
#define ORTOLAN_RUNTIME_EXEC_BACKEND_CHAIN_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/backend/backend.h"

namespace ortolan {

struct ChosenKernel {
  // Has no `prepare` for a view.
  Kernel kernel;
  std::string backend;
  std::string fallback_reason;
};

// A session's backend and its fallbacks.
class BackendChain {
 public:
  BackendChain(std::vector<BackendRegistry::Instance> backends,
               BackendOptions options)
      : backends_(std::move(backends)), options_(options) {}

  Backend& first() const { return *backends_.front().backend; }
  const BackendOptions& options() const { return options_; }

  // The kernel of the first backend that takes the node.
  absl::StatusOr<ChosenKernel> Choose(const Graph& graph,
                                      const Node& node) const;

 private:
  std::vector<BackendRegistry::Instance> backends_;
  BackendOptions options_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_BACKEND_CHAIN_H_
