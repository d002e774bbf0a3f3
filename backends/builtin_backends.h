#ifndef ORTOLAN_BACKENDS_BUILTIN_BACKENDS_H_
#define ORTOLAN_BACKENDS_BUILTIN_BACKENDS_H_

#include "runtime/backend/backend.h"

namespace ortolan {

// "onednn", which falls back to "reference". Copy it to add a backend.
const BackendRegistry& BuiltinBackends();

}  // namespace ortolan

#endif  // ORTOLAN_BACKENDS_BUILTIN_BACKENDS_H_
