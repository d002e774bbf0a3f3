// Reasons for leaving a node to the fallback backend.

#ifndef ORTOLAN_BACKENDS_ONEDNN_REFUSALS_H_
#define ORTOLAN_BACKENDS_ONEDNN_REFUSALS_H_

#include "runtime/backend/backend.h"

namespace ortolan::onednn {

inline absl::Status NoKernelFor(DataType type) {
  return Unsupported("no tuned kernel for ", type);
}

// For kernels that move the elements of input 0 as bytes.
inline absl::Status RefuseStrings(const KernelRequest& request) {
  return request.type(0) == DataType::kString ? NoKernelFor(DataType::kString)
                                              : absl::OkStatus();
}

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_REFUSALS_H_
