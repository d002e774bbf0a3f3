// The arithmetic of generated kernels. Each function is defined for every
// input, and the common ones have no branch, so that loops round them
// vectorise. They fuse only where they say so, and therefore give the same bits
// on every instruction set.

#ifndef ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_MATH_H_
#define ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_MATH_H_

#include <stdint.h>

#define ORTOLAN_INLINE static inline __attribute__((always_inline))

namespace ortolan::script {

template <typename To, typename From>
ORTOLAN_INLINE To BitCast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof(to));
  return to;
}

template <typename T>
struct Format;

template <>
struct Format<float> {
  using Bits = int32_t;
  static constexpr int kFraction = 23;
  static constexpr int kBias = 127;
  static constexpr int kExpTerms = 7;
  static constexpr int kLogTerms = 4;
  // ln 2 in two parts.
  static constexpr float kLn2High = 0x1.62e4p-1f;
  static constexpr float kLn2Low = 0x1.7f7d1cp-20f;
  // Beyond this, exp is zero or infinite.
  static constexpr float kExpLimit = 105;
};

template <>
struct Format<double> {
  using Bits = int64_t;
  static constexpr int kFraction = 52;
  static constexpr int kBias = 1023;
  static constexpr int kExpTerms = 13;
  static constexpr int kLogTerms = 10;
  static constexpr double kLn2High = 0x1.62e42feep-1;
  static constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  static constexpr double kExpLimit = 750;
};

template <typename T>
using Bits = typename Format<T>::Bits;

// Compilers turn `?:` with a constant arm into a branch, and then do not
// vectorise it.
template <typename T>
ORTOLAN_INLINE T Blend(bool condition, T yes, T no) {
  const Bits<T> mask = -static_cast<Bits<T>>(condition);
  return BitCast<T>((BitCast<Bits<T>>(yes) & mask) |
                    (BitCast<Bits<T>>(no) & ~mask));
}

ORTOLAN_INLINE float MulAdd(float a, float b, float c) {
  return __builtin_fmaf(a, b, c);
}
ORTOLAN_INLINE double MulAdd(double a, double b, double c) {
  return __builtin_fma(a, b, c);
}
ORTOLAN_INLINE float CopySign(float a, float b) {
  return __builtin_copysignf(a, b);
}
ORTOLAN_INLINE double CopySign(double a, double b) {
  return __builtin_copysign(a, b);
}
ORTOLAN_INLINE float Abs(float a) { return __builtin_fabsf(a); }
ORTOLAN_INLINE double Abs(double a) { return __builtin_fabs(a); }

template <typename T>
ORTOLAN_INLINE T Abs(T a) {
  return a < 0 ? static_cast<T>(-a) : a;
}

// NaN wins, as in NumPy's maximum and minimum.
template <typename T>
ORTOLAN_INLINE T Max(T a, T b) {
  const T larger = b > a ? b : a;
  return b != b ? b : larger;
}

template <typename T>
ORTOLAN_INLINE T Min(T a, T b) {
  const T smaller = b < a ? b : a;
  return b != b ? b : smaller;
}

// Integer division. `b` is not zero, and the one overflow wraps.
template <typename T>
ORTOLAN_INLINE T TruncDiv(T a, T b) {
  return static_cast<T>(b < 0 && b == static_cast<T>(-1) ? -a : a / b);
}

template <typename T>
ORTOLAN_INLINE T TruncMod(T a, T b) {
  return static_cast<T>(b < 0 && b == static_cast<T>(-1) ? 0 : a % b);
}

template <typename T>
ORTOLAN_INLINE T FloorDiv(T a, T b) {
  const T remainder = TruncMod(a, b);
  return static_cast<T>(TruncDiv(a, b) -
                        ((remainder != 0) & ((remainder < 0) != (b < 0))));
}

template <typename T>
ORTOLAN_INLINE T FloorMod(T a, T b) {
  const T remainder = TruncMod(a, b);
  return static_cast<T>(
      remainder + ((remainder != 0) & ((remainder < 0) != (b < 0)) ? b : 0));
}

ORTOLAN_INLINE double FloorMod(double a, double b) {
  const double remainder = __builtin_fmod(a, b);
  if (remainder == 0) return CopySign(0.0, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

ORTOLAN_INLINE double FloorDiv(double a, double b) {
  if (b == 0) return a / b;
  const double remainder = __builtin_fmod(a, b);
  return __builtin_rint((a - remainder) / b) -
         (remainder != 0 && (remainder < 0) != (b < 0));
}

ORTOLAN_INLINE float FloorMod(float a, float b) {
  return static_cast<float>(FloorMod(double{a}, double{b}));
}
ORTOLAN_INLINE float FloorDiv(float a, float b) {
  return static_cast<float>(FloorDiv(double{a}, double{b}));
}

// A count that is negative or too large shifts everything out.
template <typename T>
ORTOLAN_INLINE T ShiftLeft(T a, T count) {
  return static_cast<T>(
      static_cast<uint64_t>(count) < 8 * sizeof(T) ? a << count : 0);
}

template <typename T>
ORTOLAN_INLINE T ShiftRight(T a, T count) {
  return static_cast<T>(
      static_cast<uint64_t>(count) < 8 * sizeof(T) ? a >> count : -(a < 0));
}

// `exponent` is not negative.
template <typename T>
ORTOLAN_INLINE T IntegerPower(T base, T exponent) {
  T result = 1;
  for (; exponent > 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// Truncates, saturates, and takes NaN to zero.
template <typename To, typename From>
ORTOLAN_INLINE To ToInteger(From a, To lowest, To highest) {
  if (a >= static_cast<From>(highest)) return highest;
  if (a <= static_cast<From>(lowest)) return lowest;
  return a == a ? static_cast<To>(a) : 0;
}

ORTOLAN_INLINE float FromBfloat16(uint16_t a) {
  return BitCast<float>(uint32_t{a} << 16);
}

ORTOLAN_INLINE uint16_t ToBfloat16(float a) {
  const auto bits = BitCast<uint32_t>(a);
  return (a != a ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

ORTOLAN_INLINE float FromFloat16(uint16_t a) {
  const int32_t magnitude = a & 0x7fff;
  const int32_t rebias = magnitude >= 0x7c00 ? 224 << 23 : 112 << 23;
  const float value =
      Blend(magnitude < 0x400, static_cast<float>(magnitude) * 0x1p-24f,
            BitCast<float>((magnitude << 13) + rebias));
  return CopySign(value, BitCast<float>(uint32_t{a} << 16));
}

ORTOLAN_INLINE uint16_t ToFloat16(float a) {
  const auto bits = BitCast<int32_t>(Abs(a));
  // Adding a half leaves a subnormal's bits, rounded, at the end of the sum.
  const int32_t subnormal =
      BitCast<int32_t>(Abs(a) + 0.5f) - BitCast<int32_t>(0.5f);
  const int32_t normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const int32_t magnitude = Min(bits < 113 << 23 ? subnormal : normal, 0x7c00);
  return magnitude | (a != a ? 0x200 : 0) |
         (BitCast<uint32_t>(a) >> 16 & 0x8000);
}

// c0 + x (c1 + x (c2 + ...)).
template <typename T, typename... Rest>
ORTOLAN_INLINE T Polynomial(T x, T first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return MulAdd(Polynomial(x, rest...), x, first);
  }
}

constexpr double Factorial(int n) { return n <= 1 ? 1 : n * Factorial(n - 1); }

// 1/k! + r/(k+1)! + ...
template <int k, typename T>
ORTOLAN_INLINE T ExpSeries(T r) {
  constexpr auto kCoefficient = static_cast<T>(1 / Factorial(k));
  if constexpr (k == Format<T>::kExpTerms) {
    return kCoefficient;
  } else {
    return MulAdd(ExpSeries<k + 1>(r), r, kCoefficient);
  }
}

// 2/(2k+1) + 2s/(2k+3) + ...
template <int k, typename T>
ORTOLAN_INLINE T LogSeries(T s) {
  constexpr auto kCoefficient = static_cast<T>(2.0 / (2 * k + 1));
  if constexpr (k == Format<T>::kLogTerms) {
    return kCoefficient;
  } else {
    return MulAdd(LogSeries<k + 1>(s), s, kCoefficient);
  }
}

// Adding this rounds to an integer, and leaves it in the low bits of the sum.
template <typename T>
inline constexpr T kRounder =
    static_cast<T>(Bits<T>{3} << (Format<T>::kFraction - 1));

template <typename T>
ORTOLAN_INLINE T PowerOfTwo(Bits<T> exponent) {
  return BitCast<T>((exponent + Format<T>::kBias) << Format<T>::kFraction);
}

// Splits exp(x) into 2^exponent (1 + the result).
template <typename T>
ORTOLAN_INLINE T ReduceExp(T x, Bits<T>& exponent) {
  const T rounded = MulAdd(x, static_cast<T>(1.4426950408889634), kRounder<T>);
  exponent = BitCast<Bits<T>>(rounded) - BitCast<Bits<T>>(kRounder<T>);
  const T whole = rounded - kRounder<T>;
  const T r = MulAdd(whole, -Format<T>::kLn2Low,
                     MulAdd(whole, -Format<T>::kLn2High, x));
  return MulAdd(ExpSeries<2>(r), r * r, r);
}

template <typename T>
ORTOLAN_INLINE T Exp(T x) {
  constexpr T kLimit = Format<T>::kExpLimit;
  Bits<T> exponent;
  const T fraction =
      ReduceExp(Blend(Abs(x) > kLimit, CopySign(kLimit, x), x), exponent);
  // In two steps, which reach the subnormal numbers and infinity.
  const Bits<T> half = exponent >> 1;
  const T scale = PowerOfTwo<T>(half);
  return MulAdd(fraction, scale, scale) * PowerOfTwo<T>(exponent - half);
}

template <typename T>
ORTOLAN_INLINE T Tanh(T x) {
  Bits<T> exponent;
  const T fraction = ReduceExp(2 * Blend(Abs(x) > 20, T{20}, Abs(x)), exponent);
  const T scale = PowerOfTwo<T>(exponent);
  const T exp_minus_one = MulAdd(fraction, scale, scale - 1);
  return CopySign(exp_minus_one / (exp_minus_one + 2), x);
}

template <typename T>
ORTOLAN_INLINE T Sigmoid(T x) {
  const T small = Exp(-Abs(x));
  return Blend(x < 0, small, T{1}) / (1 + small);
}

template <typename T>
ORTOLAN_INLINE T Log(T x) {
  constexpr int kFraction = Format<T>::kFraction;
  constexpr auto kInfinity = static_cast<T>(__builtin_inf());
  const bool subnormal = x < PowerOfTwo<T>(1 - Format<T>::kBias);
  const auto bits =
      BitCast<Bits<T>>(Blend(subnormal, x * PowerOfTwo<T>(kFraction), x));
  // x = 2^exponent (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const Bits<T> exponent =
      (bits - BitCast<Bits<T>>(static_cast<T>(0.7071067811865476))) >>
      kFraction;
  const T f = BitCast<T>(bits - exponent * (Bits<T>{1} << kFraction)) - 1;
  const T whole = BitCast<T>(exponent + BitCast<Bits<T>>(kRounder<T>)) -
                  Blend(subnormal, kRounder<T> + kFraction, kRounder<T>);
  // log(1 + f) = 2 atanh(s), whose first term 2s is f - sf.
  const T s = f / (2 + f);
  const T rest = MulAdd(s, MulAdd(s * s, LogSeries<1>(s * s), -f),
                        whole * Format<T>::kLn2Low);
  const T result = MulAdd(whole, Format<T>::kLn2High, f + rest);
  const T special = Blend(x == 0, -kInfinity,
                          Blend(x < 0, static_cast<T>(__builtin_nan("")), x));
  return Blend((x > 0) & (x < kInfinity), result, special);
}

ORTOLAN_INLINE double Erf(double x) { return __builtin_erf(x); }

// The coefficients are Chebyshev interpolants: of erf(x)/x - 1 in x^2 on [0,
// 1], and of log(erfc(1 + t)) on [0, 3].
ORTOLAN_INLINE float Erf(float x) {
  const float a = Blend(Abs(x) > 4, 4.0f, Abs(x));
  const float inner = Polynomial(a * a, 0.128379166f, -0.37612626f,
                                 0.112835944f, -0.0268542115f, 0.00518908724f,
                                 -0.00080168643f, 7.87587487e-5f);
  const float outer =
      Polynomial(a - 1, -1.84960556f, -2.63896775f, -0.84310472f, -0.041575741f,
                 0.0100778081f, -0.00205430086f, 0.000320239575f,
                 -3.29608301e-5f, 1.6371514e-6f);
  return CopySign(Blend(a < 1, MulAdd(inner, a, a), 1 - Exp(outer)), x);
}

}  // namespace ortolan::script

#endif  // ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_MATH_H_
