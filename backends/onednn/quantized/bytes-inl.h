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
#include <cstring>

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

// Stores the first `count` lanes, which are some but not all. Before AVX-512,
// two overlapping moves are much faster than a masked store.
HWY_INLINE void StoreBytes(hn::Vec<hn::ScalableTag<uint8_t>> values,
                           uint8_t* to, size_t count) {
  const hn::ScalableTag<uint8_t> d;
  if constexpr (HWY_TARGET <= HWY_AVX3) return hn::StoreN(values, d, to, count);
  HWY_ALIGN uint8_t bytes[hn::MaxLanes(d)];
  hn::Store(values, d, bytes);
  const auto move = [&](size_t size) {
    if (size >= sizeof(bytes) || count < size) return false;
    std::memcpy(to, bytes, size);
    std::memcpy(to + count - size, bytes + count - size, size);
    return true;
  };
  [[clang::always_inline]] static_cast<void>(move(16) || move(8) || move(4) ||
                                             move(2) || move(1));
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
  // What is too low for an integer, or NaN, becomes the lowest, and saturates.
  const auto level = [&](size_t first,
                         size_t some) __attribute__((always_inline)) HWY_ATTR {
    return hn::NearestIntInRange(
        d32, AtMost(scaled(first, some), hn::Set(df, format.high)));
  };
  const auto pair = [&](auto a, auto b) HWY_ATTR {
    return hn::SaturatedAdd(hn::ReorderDemote2To(d16, a, b),
                            hn::Set(d16, static_cast<int16_t>(format.zero)));
  };
  const auto low = hn::Set(
      d8, static_cast<uint8_t>(format.zero + static_cast<int32_t>(format.low)));
  // x86 narrows each block of 128 bits apart, so that word v of block b comes
  // from that block of vector v.
  constexpr int kBlocks = hn::MaxLanes(d32) / 4;
  const auto words = hn::Iota(d32, 0);
  const auto order = hn::IndicesFromVec(
      d32, hn::Add(hn::ShiftLeft<2>(hn::And(words, hn::Set(d32, kBlocks - 1))),
                   hn::ShiftRight<std::countr_zero(unsigned{kBlocks})>(words)));
  const auto join = [&](auto front, auto back) HWY_ATTR {
    const auto mixed = hn::BitCast(d32, hn::ReorderDemote2To(d8, front, back));
    return hn::Xor(
        hn::Max(hn::BitCast(d8, hn::TableLookupLanes(mixed, order)), low),
        hn::Set(d8, format.flip));
  };
  size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    hn::StoreU(
        join(pair(level(i, lanes), level(i + lanes, lanes)),
             pair(level(i + 2 * lanes, lanes), level(i + 3 * lanes, lanes))),
        d8, bytes + i);
  }
  if (i == count) return;
  const auto rest = [&](size_t first) __attribute__((always_inline)) HWY_ATTR {
    return first + lanes <= count ? level(first, lanes)
           : first < count        ? level(first, count - first)
                                  : hn::Zero(d32);
  };
  StoreBytes(join(pair(rest(i), rest(i + lanes)),
                  pair(rest(i + 2 * lanes), rest(i + 3 * lanes))),
             bytes + i, count - i);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTES_INL_H_
