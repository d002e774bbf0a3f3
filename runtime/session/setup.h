// What SessionOptions and the environment's variables come to.

#ifndef ORTOLAN_RUNTIME_SESSION_SETUP_H_
#define ORTOLAN_RUNTIME_SESSION_SETUP_H_

#include <string>

#include "absl/status/statusor.h"
#include "runtime/exec/backend_chain.h"
#include "runtime/session/session.h"

namespace ortolan {

int ThreadCount(const SessionOptions& options);
std::string BackendName(const SessionOptions& options);
absl::StatusOr<BackendChain> MakeBackends(const BackendRegistry& backends,
                                          const SessionOptions& options);
// The built-in operators and the custom ones.
OpRegistry SessionOps(const SessionOptions& options);
// Gives free dimensions of the inputs and outputs the sizes in `options`.
void FixDimensions(const SessionOptions& options, GraphSpec& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_SESSION_SETUP_H_
