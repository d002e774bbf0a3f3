#ifndef ORTOLAN_RUNTIME_PASSES_OPTIMIZATION_H_
#define ORTOLAN_RUNTIME_PASSES_OPTIMIZATION_H_

#include <cstdint>

namespace ortolan {

enum class Optimization : uint8_t {
  kNone,
  // Rewrites that suit every backend.
  kPortable,
  // The backend's own fusions too.
  kFull,
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_OPTIMIZATION_H_
