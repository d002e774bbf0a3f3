#ifndef ORTOLAN_ABI_HOST_SHARED_LIBRARY_H_
#define ORTOLAN_ABI_HOST_SHARED_LIBRARY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace ortolan {

// A handle from dlopen, which its last owner closes. A path without a slash is
// looked up as the dynamic linker would.
absl::StatusOr<std::shared_ptr<void>> OpenSharedLibrary(
    const std::string& path);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_SHARED_LIBRARY_H_
