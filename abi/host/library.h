// Loads custom-op libraries and lets them register their domains.

#ifndef ORTOLAN_ABI_HOST_LIBRARY_H_
#define ORTOLAN_ABI_HOST_LIBRARY_H_

#include <string>

#include "abi/host/custom_op.h"
#include "abi/objects/session_options.h"
#include "absl/status/status.h"

namespace ortolan {

// Validates the domains that `entry_point` adds. An error leaves none behind.
absl::Status CallRegisterCustomOps(RegisterCustomOpsFn entry_point,
                                   const Origin& origin,
                                   OrtSessionOptions& options);

// The same for a library, which stays loaded while `options`, a copy or a
// session made from them lives. Adding it again changes nothing.
absl::Status LoadCustomOpsLibrary(const std::string& path,
                                  OrtSessionOptions& options);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_LIBRARY_H_
