// Winograd's F(4, 3) transforms along one axis.

#if defined(ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_POINTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_POINTS_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_POINTS_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_POINTS_INL_H_
#endif

#include "backends/onednn/floats-inl.h"
#include "backends/onednn/winograd_transforms.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

// The interpolation points are 0, ±kA, ±kB and infinity. These round several
// times less than the usual 1 and 2.
inline constexpr float kA = 0.625f;
inline constexpr float kB = 1.5f;
inline constexpr float kAA = kA * kA;
inline constexpr float kBB = kB * kB;
// Lagrange's denominators go into the output transform, where they are free.
inline constexpr double kZeroWeight = 1.0 / (kAA * kBB);
inline constexpr double kAWeight = 1.0 / (2 * kAA * (kAA - kBB));
inline constexpr double kBWeight = 1.0 / (2 * kBB * (kBB - kAA));

inline constexpr int kIn = kWinogradInputs;
inline constexpr int kOut = kWinogradOutputs;
inline constexpr int kTaps = kWinogradTaps;
// Of each position. The first and last just pick a tap.
inline constexpr float kPoints[kIn] = {0, kA, -kA, kB, -kB, 0};

// a * x + y.
HWY_INLINE Floats Axpy(double a, Floats x, Floats y) {
  return hn::MulAdd(Splat(static_cast<float>(a)), x, y);
}
// y - a * x.
HWY_INLINE Floats Axmy(double a, Floats x, Floats y) {
  return hn::NegMulAdd(Splat(static_cast<float>(a)), x, y);
}

// Each of these reads through `get(i)` and writes through `put(i, value)`.

template <typename Get, typename Put>
HWY_INLINE void InputTransform(Get get, Put put) {
  Floats d[kIn];
  Unrolled<kIn>([&](int i) HWY_ATTR { d[i] = get(i); });
  const Floats even_a = Axmy(kBB, d[2], d[4]);
  const Floats odd_a = Axmy(kBB, d[1], d[3]);
  const Floats even_b = Axmy(kAA, d[2], d[4]);
  const Floats odd_b = Axmy(kAA, d[1], d[3]);
  const Floats results[kIn] = {Axmy(kAA, Axmy(kBB, d[0], d[2]), even_a),
                               Axpy(kA, odd_a, even_a),
                               Axmy(kA, odd_a, even_a),
                               Axpy(kB, odd_b, even_b),
                               Axmy(kB, odd_b, even_b),
                               Axmy(kAA, odd_a, Axmy(kBB, d[3], d[5]))};
  Unrolled<kIn>([&](int i) HWY_ATTR { put(i, results[i]); });
}

template <typename Get, typename Put>
HWY_INLINE void WeightTransform(Get get, Put put) {
  Floats g[kTaps];
  Unrolled<kTaps>([&](int i) HWY_ATTR { g[i] = get(i); });
  [[clang::always_inline]] put(0, g[0]);
  [[clang::always_inline]] put(kIn - 1, g[2]);
  Unrolled<2>([&](int i) HWY_ATTR {
    const float point = kPoints[2 * i + 1];
    const Floats even = Axpy(point * point, g[2], g[0]);
    [[clang::always_inline]] put(2 * i + 1, Axpy(point, g[1], even));
    [[clang::always_inline]] put(2 * i + 2, Axmy(point, g[1], even));
  });
}

// One result of WeightTransform.
template <typename Get>
HWY_INLINE Floats WeightAt(float point, Get get) {
  return Axpy(point, Axpy(point, get(2), get(1)), get(0));
}

template <typename Get, typename Put>
HWY_INLINE void OutputTransform(Get get, Put put) {
  Floats m[kIn];
  Unrolled<kIn>([&](int i) HWY_ATTR { m[i] = get(i); });
  const Floats even_a = (m[1] + m[2]) * Splat(kAWeight);
  const Floats odd_a = (m[1] - m[2]) * Splat(kAWeight * kA);
  const Floats even_b = m[3] + m[4];
  const Floats odd_b = m[3] - m[4];
  const Floats results[kOut] = {
      Axpy(kZeroWeight, m[0], Axpy(kBWeight, even_b, even_a)),
      Axpy(kBWeight * kB, odd_b, odd_a),
      Axpy(kBWeight * kBB, even_b, even_a * Splat(kAA)),
      Axpy(kBWeight * kBB * kB, odd_b, Axpy(kAA, odd_a, m[5]))};
  Unrolled<kOut>([&](int i) HWY_ATTR { put(i, results[i]); });
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_POINTS_INL_H_
