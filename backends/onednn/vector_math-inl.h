// Elementary functions on Highway vectors of float. NaN gives NaN. The
// polynomials are minimax fits over the stated ranges.

#if defined(ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
#endif

#include <cstdint>
#include <limits>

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

// These keep a NaN in `x`: on x86, the second operand wins an unordered
// comparison.
static_assert(HWY_ARCH_X86);
HWY_INLINE Floats AtLeast(Floats x, Floats low) { return hn::Max(low, x); }
HWY_INLINE Floats AtMost(Floats x, Floats high) { return hn::Min(high, x); }
HWY_INLINE Floats Clamp(Floats x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// These keep a NaN in either.
HWY_INLINE Floats MaxOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b));
}
HWY_INLINE Floats MinOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
}

// Coefficients from the constant term up.
template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

namespace detail {

using IntTag = hn::RebindToSigned<FloatTag>;

// Adding this leaves the nearest integer, plus the exponent's bias, in the low
// bits.
inline constexpr float kRounder = 0x1.8p23f + 127;
// The first has few enough bits to multiply an exponent exactly.
inline constexpr float kLn2High = 0.693359375f;
inline constexpr float kLn2Low = -2.12194440e-4f;

// 2^n for n in [-126, 127], given n + kRounder. 0 for -127 and infinity for
// 128.
HWY_INLINE Floats PowerOfTwo(Floats rounded) {
  return hn::BitCast(FloatTag(),
                     hn::ShiftLeft<23>(hn::BitCast(IntTag(), rounded)));
}

// Splits x into n * ln 2 + r, and returns exp(r) - 1.
HWY_INLINE Floats ReducedExpm1(Floats x, Floats& rounded) {
  rounded = hn::MulAdd(x, Splat(1.44269504f), Splat(kRounder));
  const Floats n = rounded - Splat(kRounder);
  const Floats r =
      hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x));
  return hn::MulAdd(Polynomial(r, 0.49999994f, 0.166665211f, 0.041668389f,
                               0.00836871564f, 0.00138146011f),
                    r * r, r);
}

// The standard normal distribution's tail beyond x >= 0, within 1e-7.
HWY_INLINE Floats NormalTail(Floats x) {
  const Floats log2 = Polynomial(
      x, -1.0f, -1.15110886f, -0.459167212f, -0.052643396f, 0.00730158621f,
      -0.000333843287f, -0.000100299832f, 2.06826844e-05f, -1.24388964e-06f);
  const Floats rounded = log2 + Splat(kRounder);
  const Floats fraction = log2 - (rounded - Splat(kRounder));
  const Floats tail =
      Polynomial(fraction, 1.0f, 0.693147004f, 0.240222424f, 0.0555073358f,
                 0.00967151299f, 0.00132647261f) *
      PowerOfTwo(rounded);
  return hn::IfThenZeroElse(x > Splat(6), tail);
}

}  // namespace detail

// Within 1 ulp, subnormal results included.
HWY_INLINE Floats Exp(Floats x) {
  Floats rounded;
  const Floats mantissa =
      detail::ReducedExpm1(Clamp(x, -104, 89), rounded) + Splat(1);
  // The power of two may be out of range, so it is applied in two parts.
  const Floats first =
      Clamp(rounded, detail::kRounder - 100, detail::kRounder + 100);
  return mantissa * detail::PowerOfTwo(first) *
         detail::PowerOfTwo(rounded - first + Splat(detail::kRounder));
}

// A cheaper Exp that gives zero below 1e-38 and infinity above 2e38.
HWY_INLINE Floats NormalExp(Floats x) {
  Floats rounded;
  const Floats fraction = detail::ReducedExpm1(Clamp(x, -88, 89), rounded);
  return (fraction + Splat(1)) * detail::PowerOfTwo(rounded);
}

// exp(x) - 1 for x <= 0.
HWY_INLINE Floats NegativeExpm1(Floats x) {
  Floats rounded;
  const Floats fraction = detail::ReducedExpm1(Clamp(x, -88, 0), rounded);
  const Floats scale = detail::PowerOfTwo(rounded);
  return hn::MulAdd(fraction, scale, scale - Splat(1));
}

// Within 1 ulp.
HWY_INLINE Floats Log(Floats x) {
  const FloatTag d;
  const detail::IntTag di;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto normal = [&](Floats value, float exponent_offset) HWY_ATTR {
    // value = 2^e * (1 + f), with 1 + f between the roots of 1/2 and 2.
    const auto root_half = hn::Set(di, 0x3f3504f3);
    const auto bits = hn::BitCast(di, value) - root_half;
    const Floats f =
        hn::BitCast(d, hn::And(bits, hn::Set(di, 0x7fffff)) + root_half) -
        Splat(1);
    const Floats e =
        hn::ConvertTo(d, hn::ShiftRight<23>(bits)) - Splat(exponent_offset);
    const Floats square = f * f;
    const Floats low =
        Polynomial(f, -0.5f, 0.333333313f, -0.250008225f, 0.200012356f);
    const Floats high = Polynomial(f, -0.166233003f, 0.14201504f, -0.131605029f,
                                   0.127636567f, -0.076363124f);
    const Floats rest = hn::MulAdd(hn::MulAdd(high, square * square, low),
                                   square, e * Splat(detail::kLn2Low));
    return hn::MulAdd(e, Splat(detail::kLn2High), f + rest);
  };
  const auto ordinary = hn::And(x >= Splat(std::numeric_limits<float>::min()),
                                x < Splat(kInfinity));
  const Floats result = normal(x, 0);
  if (HWY_LIKELY(hn::AllTrue(d, ordinary))) return result;
  Floats other =
      hn::IfThenElse(x < Splat(1), normal(x * Splat(0x1p24f), 24), x);
  other = hn::IfThenElse(x == Splat(0), Splat(-kInfinity), other);
  other = hn::IfThenElse(x < Splat(0), hn::NaN(d), other);
  return hn::IfThenElse(ordinary, result, other);
}

HWY_INLINE Floats Sigmoid(Floats x) {
  return Splat(1) / (NormalExp(hn::Neg(x)) + Splat(1));
}

// Within 6 ulp, and never beyond 1.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats square = a * a;
  const Floats ratio = a *
                       Polynomial(square, 1.0f, 0.133775011f, 0.00349129224f,
                                  2.05341257e-05f, 1.32429108e-08f) /
                       Polynomial(square, 1.0f, 0.46710822f, 0.0258609205f,
                                  0.000327842426f, 7.7324836e-07f);
  return hn::CopySignToAbs(
      hn::IfThenElse(a > Splat(9), Splat(1), AtMost(ratio, Splat(1))), x);
}

HWY_INLINE Floats Erf(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats near =
      a * Polynomial(a * a, 1.12837911f, -0.3761262f, 0.112833768f,
                     -0.0268346276f, 0.00511435186f, -0.000674955314f);
  const Floats far = hn::NegMulAdd(detail::NormalTail(a * Splat(1.41421356f)),
                                   Splat(2), Splat(1));
  return hn::CopySignToAbs(hn::IfThenElse(a > Splat(0.75f), far, near), x);
}

HWY_INLINE Floats Gelu(Floats x) {
  const Floats tail = detail::NormalTail(hn::Abs(x));
  return x * hn::IfNegativeThenElse(x, tail, Splat(1) - tail);
}

// log(1 + exp(x)).
HWY_INLINE Floats Softplus(Floats x) {
  const Floats small = Exp(hn::Neg(hn::Abs(x)));
  const Floats sum = Splat(1) + small;
  // The second term restores what the sum rounded away.
  return AtLeast(x, Splat(0)) + (Log(sum) + (small - (sum - Splat(1))) / sum);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
