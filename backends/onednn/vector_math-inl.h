// Elementary functions on vectors of float and on bundles of them, with the
// same results either way. NaN gives NaN. The polynomials are minimax fits.

#if defined(ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
#endif

#include <cstdint>
#include <limits>

#include "backends/onednn/bundle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

// These keep a NaN in `x`: on x86, the second operand wins an unordered
// comparison.
static_assert(HWY_ARCH_X86);
HWY_INLINE auto AtLeast(auto x, auto low) { return wide::Max(low, x); }
HWY_INLINE auto AtMost(auto x, auto high) { return wide::Min(high, x); }
HWY_INLINE auto Clamp(auto x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// These keep a NaN in either.
HWY_INLINE auto MaxOrNan(auto a, auto b) {
  return wide::IfThenElse(wide::IsNaN(b), b, AtLeast(a, b));
}
HWY_INLINE auto MinOrNan(auto a, auto b) {
  return wide::IfThenElse(wide::IsNaN(b), b, AtMost(a, b));
}

// Coefficients from the constant term up.
template <typename... Rest>
HWY_INLINE auto Polynomial(auto x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return wide::MulAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

namespace detail {

using IntTag = hn::RebindToSigned<FloatTag>;

// Adding this leaves the nearest integer, plus the exponent's bias, in the low
// bits.
inline constexpr float kRounder = 0x1.8p23f + 127;
inline constexpr float kLog2E = 1.44269504f;
// The first has few enough bits to multiply an exponent exactly.
inline constexpr float kLn2High = 0.693359375f;
inline constexpr float kLn2Low = -2.12194440e-4f;

// 2^n for n in [-126, 127], given n + kRounder. 0 for -127 and infinity for
// 128.
HWY_INLINE auto PowerOfTwo(auto rounded) {
  return EachPart(
      [](Floats part) HWY_ATTR {
        return hn::BitCast(FloatTag(),
                           hn::ShiftLeft<23>(hn::BitCast(IntTag(), part)));
      },
      rounded);
}

// Splits x into n * ln 2 + r, and returns exp(r) - 1.
HWY_INLINE auto ReducedExpm1(auto x, auto& rounded) {
  rounded = wide::MulAdd(x, Splat(kLog2E), Splat(kRounder));
  const auto n = rounded - Splat(kRounder);
  const auto r = wide::NegMulAdd(n, Splat(kLn2Low),
                                 wide::NegMulAdd(n, Splat(kLn2High), x));
  return wide::MulAdd(Polynomial(r, 0.49999994f, 0.166665211f, 0.041668389f,
                                 0.00836871564f, 0.00138146011f),
                      r * r, r);
}

// 2^(n + fraction) for a fraction in [-1/2, 1/2], given n + kRounder.
HWY_INLINE auto JoinPower(auto rounded, auto fraction) {
  return Polynomial(fraction, 1.0f, 0.693147004f, 0.240222424f, 0.0555073358f,
                    0.00967151299f, 0.00132647261f) *
         PowerOfTwo(rounded);
}

// The standard normal distribution's tail beyond x >= 0, within 1e-7.
HWY_INLINE auto NormalTail(auto x) {
  const auto log2 = Polynomial(
      x, -1.0f, -1.15110886f, -0.459167212f, -0.052643396f, 0.00730158621f,
      -0.000333843287f, -0.000100299832f, 2.06826844e-05f, -1.24388964e-06f);
  const auto rounded = log2 + Splat(kRounder);
  const auto fraction = log2 - (rounded - Splat(kRounder));
  const auto tail = JoinPower(rounded, fraction);
  return wide::IfThenZeroElse(x > Splat(6), tail);
}

}  // namespace detail

// Within 1 ulp, subnormal results included.
HWY_INLINE auto Exp(auto x) {
  auto rounded = x;
  const auto mantissa =
      detail::ReducedExpm1(Clamp(x, -104, 89), rounded) + Splat(1);
#if HWY_TARGET <= HWY_AVX3
  return wide::MulByFloorPow2(mantissa, rounded - Splat(detail::kRounder));
#else
  // The power of two may be out of range, so it is applied in two parts.
  const auto first =
      Clamp(rounded, detail::kRounder - 100, detail::kRounder + 100);
  return mantissa * detail::PowerOfTwo(first) *
         detail::PowerOfTwo(rounded - first + Splat(detail::kRounder));
#endif
}

// A cheaper Exp, within 3 + |x| / 4 ulp, that gives zero below 1e-38 and
// infinity above 2e38.
HWY_INLINE auto NormalExp(auto x) {
  x = Clamp(x, -88, 89);
  const auto rounded =
      wide::MulAdd(x, Splat(detail::kLog2E), Splat(detail::kRounder));
  return detail::JoinPower(rounded,
                           wide::MulSub(x, Splat(detail::kLog2E),
                                        rounded - Splat(detail::kRounder)));
}

// exp(x) - 1 for x <= 0.
HWY_INLINE auto NegativeExpm1(auto x) {
  auto rounded = x;
  const auto fraction = detail::ReducedExpm1(Clamp(x, -88, 0), rounded);
  const auto scale = detail::PowerOfTwo(rounded);
  return wide::MulAdd(fraction, scale, scale - Splat(1));
}

namespace detail {

// For a positive normal x, which has been scaled by 2^offset.
HWY_INLINE auto NormalLog(auto x, float offset) {
  // x = 2^e * (1 + f), with 1 + f between the roots of 1/2 and 2.
  const auto root_half = hn::Set(IntTag(), 0x3f3504f3);
  const auto bits =
      EachPart([&](Floats part)
                   HWY_ATTR { return hn::BitCast(IntTag(), part) - root_half; },
               x);
  const auto f =
      EachPart(
          [&](auto part) HWY_ATTR {
            return hn::BitCast(
                FloatTag(),
                hn::And(part, hn::Set(IntTag(), 0x7fffff)) + root_half);
          },
          bits) -
      Splat(1);
  const auto e =
      EachPart(
          [](auto part) HWY_ATTR {
            return hn::ConvertTo(FloatTag(), hn::ShiftRight<23>(part));
          },
          bits) -
      Splat(offset);
  const auto series = Polynomial(f, -0.5f, 0.333333313f, -0.250008225f,
                                 0.200012356f, -0.166233003f, 0.14201504f,
                                 -0.131605029f, 0.127636567f, -0.076363124f);
  return wide::MulAdd(e, Splat(kLn2High),
                      f + wide::MulAdd(series, f * f, e * Splat(kLn2Low)));
}

HWY_INLINE auto IsPositiveNormal(Floats x) {
  return hn::And(x >= Splat(std::numeric_limits<float>::min()),
                 x <= Splat(std::numeric_limits<float>::max()));
}

}  // namespace detail

// Within 1 ulp.
HWY_INLINE Floats Log(Floats x) {
  const Floats result = detail::NormalLog(x, 0);
  if (HWY_LIKELY(hn::AllTrue(FloatTag(), detail::IsPositiveNormal(x))))
    return result;
  Floats other = hn::IfThenElse(x < Splat(1),
                                detail::NormalLog(x * Splat(0x1p24f), 24), x);
  other = hn::IfThenElse(x == Splat(0),
                         Splat(-std::numeric_limits<float>::infinity()), other);
  other = hn::IfThenElse(x < Splat(0), hn::NaN(FloatTag()), other);
  return hn::IfThenElse(detail::IsPositiveNormal(x), result, other);
}

HWY_INLINE WideFloats Log(WideFloats x) {
  const auto normal = EachPart(
      [](Floats part) HWY_ATTR { return detail::IsPositiveNormal(part); }, x);
  if (HWY_LIKELY(hn::AllTrue(FloatTag(), hn::And(hn::And(normal.a, normal.b),
                                                 hn::And(normal.c, normal.d)))))
    return detail::NormalLog(x, 0);
  return {Log(x.a), Log(x.b), Log(x.c), Log(x.d)};
}

HWY_INLINE auto Sigmoid(auto x) {
  return Splat(1) / (NormalExp(wide::Neg(x)) + Splat(1));
}

// Within 6 ulp, and never beyond 1.
HWY_INLINE auto Tanh(auto x) {
  const auto a = wide::Abs(x);
  const auto square = a * a;
  const auto ratio = a *
                     Polynomial(square, 1.0f, 0.133775011f, 0.00349129224f,
                                2.05341257e-05f, 1.32429108e-08f) /
                     Polynomial(square, 1.0f, 0.46710822f, 0.0258609205f,
                                0.000327842426f, 7.7324836e-07f);
  return wide::CopySignToAbs(
      wide::IfThenElse(a > Splat(9), Splat(1), AtMost(ratio, Splat(1))), x);
}

// Within 6 ulp, and never beyond 1.
HWY_INLINE auto Erf(auto x) {
  const auto a = wide::Abs(x);
  const auto square = a * a;
  const auto ratio =
      a *
      Polynomial(square, 1.12837911f, 0.190408379f, 0.0527489558f,
                 0.0037656941f, 0.000284883543f, 2.05005995e-06f) /
      Polynomial(square, 1.0f, 0.502077758f, 0.114109889f, 0.0149693713f,
                 0.00116255262f, 3.80914753e-05f);
  return wide::CopySignToAbs(
      wide::IfThenElse(a > Splat(3.92f), Splat(1), AtMost(ratio, Splat(1))), x);
}

// Within 3 ulp.
HWY_INLINE auto Atan(auto x) {
  const auto a = wide::Abs(x);
  const auto t = AtMost(a, Splat(1)) / AtLeast(a, Splat(1));
  const auto angle =
      t * Polynomial(t * t, 1.0f, -0.333330721f, 0.199926198f, -0.142036408f,
                     0.106409214f, -0.0750426501f, 0.0426911414f,
                     -0.0160683766f, 0.00284982217f);
  return wide::CopySignToAbs(
      wide::IfThenElse(a > Splat(1), Splat(1.57079633f) - angle, angle), x);
}

HWY_INLINE auto Gelu(auto x) {
  const auto tail = detail::NormalTail(wide::Abs(x));
  return x * wide::IfNegativeThenElse(x, tail, Splat(1) - tail);
}

// log(1 + exp(x)).
HWY_INLINE auto Softplus(auto x) {
  const auto small = Exp(wide::Neg(wide::Abs(x)));
  const auto sum = Splat(1) + small;
  // The second term restores what the sum rounded away.
  return AtLeast(x, Splat(0)) + (Log(sum) + (small - (sum - Splat(1))) / sum);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_VECTOR_MATH_INL_H_
