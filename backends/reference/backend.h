#ifndef ORTOLAN_BACKENDS_REFERENCE_BACKEND_H_
#define ORTOLAN_BACKENDS_REFERENCE_BACKEND_H_

#include <memory>

#include "runtime/backend/backend.h"

namespace ortolan::reference {

// Plain single-threaded loops for every operator and type.
std::unique_ptr<Backend> NewBackend(const BackendOptions& options);

}  // namespace ortolan::reference

#endif  // ORTOLAN_BACKENDS_REFERENCE_BACKEND_H_
