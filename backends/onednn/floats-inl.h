// Highway vectors of float, and loops over them.

#if defined(ORTOLAN_BACKENDS_ONEDNN_FLOATS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_FLOATS_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_FLOATS_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_FLOATS_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr int64_t kFloatLanes = hn::MaxLanes(FloatTag());

HWY_INLINE Floats Splat(float value) { return hn::Set(FloatTag(), value); }

// These touch the first min(count, kFloatLanes) elements. The other lanes load
// as zero.
HWY_INLINE Floats LoadUpTo(const float* from, int64_t count) {
  return count >= kFloatLanes ? hn::LoadU(FloatTag(), from)
                              : hn::LoadN(FloatTag(), from, count);
}
HWY_INLINE void StoreUpTo(Floats value, float* to, int64_t count) {
  count >= kFloatLanes ? hn::StoreU(value, FloatTag(), to)
                       : hn::StoreN(value, FloatTag(), to, count);
}

// Calls `body(offset, count)` for each vector of [0, size). `count` is the
// constant kFloatLanes but for a short last one.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kFloatLanes <= size; i += kFloatLanes) [[clang::always_inline]]
    body(i, kFloatLanes);
  if (i < size) [[clang::always_inline]]
    body(i, size - i);
}

// Calls `body(i)` for each i below Count, with i a constant to the optimiser.
template <int Count, typename Body>
HWY_INLINE void Unrolled(Body body) {
#pragma unroll
  for (int i = 0; i < Count; ++i) [[clang::always_inline]]
    body(i);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_FLOATS_INL_H_
