#ifndef ORTOLAN_BACKENDS_ONEDNN_BACKEND_H_
#define ORTOLAN_BACKENDS_ONEDNN_BACKEND_H_

#include <memory>

#include "runtime/backend/backend.h"

namespace ortolan::onednn {

// oneDNN's primitives, with Highway kernels where it has none or a slow one.
std::unique_ptr<Backend> NewBackend(const BackendOptions& options);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_BACKEND_H_
