// The processor's treatment of subnormal numbers, which is per thread.

#ifndef ORTOLAN_RUNTIME_BASE_FLOAT_MODE_H_
#define ORTOLAN_RUNTIME_BASE_FLOAT_MODE_H_

#include <xmmintrin.h>

#include <cstdint>

namespace ortolan {

// The control bits, without the sticky exception flags.
inline uint32_t FloatMode() {
  return _mm_getcsr() & ~uint32_t{_MM_EXCEPT_MASK};
}

inline void SetFloatMode(uint32_t mode) {
  if (FloatMode() != mode) _mm_setcsr(mode);
}

// If `enable`, reads and writes subnormal numbers as zero while it lives.
class ScopedDenormalsAsZero {
 public:
  explicit ScopedDenormalsAsZero(bool enable) : enabled_(enable) {
    constexpr uint32_t kFlushToZeroAndDenormalsAreZero = 0x8040;
    if (!enabled_) return;
    outer_ = FloatMode();
    SetFloatMode(outer_ | kFlushToZeroAndDenormalsAreZero);
  }
  ~ScopedDenormalsAsZero() {
    if (enabled_) SetFloatMode(outer_);
  }
  ScopedDenormalsAsZero(const ScopedDenormalsAsZero&) = delete;
  ScopedDenormalsAsZero& operator=(const ScopedDenormalsAsZero&) = delete;

 private:
  bool enabled_;
  uint32_t outer_ = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_FLOAT_MODE_H_
