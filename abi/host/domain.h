// Domains of custom operators, from the session options to the session.

#ifndef ORTOLAN_ABI_HOST_DOMAIN_H_
#define ORTOLAN_ABI_HOST_DOMAIN_H_

#include <memory>
#include <string>
#include <vector>

#include "abi/host/custom_op.h"
#include "abi/objects/logger.h"
#include "abi/objects/session_options.h"
#include "absl/status/status.h"
#include "onnxruntime_c_api.h"
#include "runtime/session/session.h"

// Copies share the list, so session options see operators that are added later,
// and the client may release its own copy at any time.
struct OrtCustomOpDomain {
  std::string name;
  std::shared_ptr<std::vector<const OrtCustomOp*>> ops;
};

namespace ortolan {

struct AddedDomain {
  OrtCustomOpDomain domain;
  Origin origin;
};

// Validates the domains in `from` and adds their operators to `to`, whose other
// options must be final. Changes nothing if it fails.
absl::Status AddCustomOps(const OrtSessionOptions& from,
                          const OrtLogger& logger, SessionOptions& to);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_DOMAIN_H_
