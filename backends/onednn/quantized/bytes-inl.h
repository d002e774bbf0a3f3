// Between vectors of floats and quantised bytes.

#if defined(ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTES_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTES_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTES_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backends/onednn/quantized/byte_format.h"
#include "backends/onednn/vector_math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

template <class D>
HWY_INLINE hn::Vec<D> LoadSome(D d, const hn::TFromD<D>* values, size_t count) {
  return count == hn::Lanes(d) ? hn::LoadU(d, values)
                               : hn::LoadN(d, values, count);
}

// Up to one vector of narrower integers, widened to D's lanes.
template <class D, typename Level>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const Level* levels, size_t count) {
  return hn::PromoteTo(d, LoadSome(hn::Rebind<Level, D>(), levels, count));
}

// As ForEachVector, for lanes of any width.
template <class D, typename Body>
HWY_INLINE void ForEachVectorOf(D d, size_t count, const Body& body) {
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) body(i, hn::Lanes(d));
  if (i < count) body(i, count - i);
}

// Rounds the floats that `scaled(first, lanes)` gives, halves to even.
template <typename Scaled>
HWY_INLINE void StoreQuantized(const ByteFormat format, size_t count,
                               uint8_t* HWY_RESTRICT bytes,
                               const Scaled& scaled) {
  const hn::ScalableTag<float> df;
  const hn::ScalableTag<int32_t> d32;
  const hn::ScalableTag<int16_t> d16;
  const hn::ScalableTag<uint8_t> d8;
  const size_t lanes = hn::Lanes(df);
  // Adding this leaves the nearest integer in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  const auto level = [&](size_t first, size_t some) HWY_ATTR {
    const auto clamped =
        hn::Min(hn::Max(scaled(first, some), hn::Set(df, format.low)),
                hn::Set(df, format.high));
    return hn::Sub(
        hn::BitCast(d32, hn::Add(clamped, hn::Set(df, kRounder))),
        hn::Set(d32, std::bit_cast<int32_t>(kRounder) - format.zero));
  };
  size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    const auto front =
        hn::OrderedDemote2To(d16, level(i, lanes), level(i + lanes, lanes));
    const auto back = hn::OrderedDemote2To(d16, level(i + 2 * lanes, lanes),
                                           level(i + 3 * lanes, lanes));
    hn::StoreU(hn::Xor(hn::OrderedDemote2To(d8, front, back),
                       hn::Set(d8, format.flip)),
               d8, bytes + i);
  }
  const hn::Rebind<uint8_t, decltype(d32)> quarter;
  for (; i < count; i += lanes) {
    const size_t some = std::min(lanes, count - i);
    hn::StoreN(hn::Xor(hn::DemoteTo(quarter, level(i, some)),
                       hn::Set(quarter, format.flip)),
               quarter, bytes + i, some);
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTES_INL_H_
