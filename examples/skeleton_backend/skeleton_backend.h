// The least that a backend needs: one kernel, one rewrite, and a fallback for
// the rest. Copy this folder to start your own.

#ifndef ORTOLAN_EXAMPLES_SKELETON_BACKEND_SKELETON_BACKEND_H_
#define ORTOLAN_EXAMPLES_SKELETON_BACKEND_SKELETON_BACKEND_H_

#include "runtime/backend/backend.h"

namespace skeleton {

// Adds "skeleton", which falls back to "reference".
void Register(ortolan::BackendRegistry& backends);

}  // namespace skeleton

#endif  // ORTOLAN_EXAMPLES_SKELETON_BACKEND_SKELETON_BACKEND_H_
