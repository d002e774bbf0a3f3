// BinaryOp on single numbers. `T` is a floating type, or an integer type of at
// least 32 bits.

#ifndef ORTOLAN_BACKENDS_COMMON_ARITHMETIC_H_
#define ORTOLAN_BACKENDS_COMMON_ARITHMETIC_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "runtime/ops/elementwise.h"

namespace ortolan {

constexpr bool Divides(BinaryKind kind) {
  return kind == BinaryKind::kDiv || kind == BinaryKind::kMod ||
         kind == BinaryKind::kFmod;
}

inline absl::Status DivisionByZero() {
  return Invalid("integer division by zero");
}

// Any kind but Pow and the comparisons. An integer divisor must not be zero.
template <typename T>
[[gnu::always_inline]] inline T Combine(BinaryKind kind, T a, T b) {
  using enum BinaryKind;
  if constexpr (std::is_floating_point_v<T>) {
    switch (kind) {
      case kAdd:
        return a + b;
      case kSub:
        return a - b;
      case kMul:
        return a * b;
      case kDiv:
        return a / b;
      case kMin:
        return a < b || std::isnan(a) ? a : b;
      case kMax:
        return a > b || std::isnan(a) ? a : b;
      case kPRelu:
        return a < 0 ? a * b : a;
      case kMod: {
        const T rest = std::fmod(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
      }
      default:
        return std::fmod(a, b);
    }
  } else {
    using Bits = std::make_unsigned_t<T>;
    constexpr Bits kWidth = 8 * sizeof(T);
    const auto x = static_cast<Bits>(a);
    const auto y = static_cast<Bits>(b);
    // The lowest integer divided by -1 would trap.
    const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
    switch (kind) {
      case kAdd:
        return x + y;
      case kSub:
        return x - y;
      case kMul:
        return x * y;
      case kDiv:
        return negates ? 0 - x : a / b;
      case kMin:
        return a < b ? a : b;
      case kMax:
        return a > b ? a : b;
      case kPRelu:
        return a < 0 ? x * y : x;
      case kMod: {
        const T rest = negates ? 0 : a % b;
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
      }
      case kFmod:
        return negates ? 0 : a % b;
      case kAnd:
        return x & y;
      case kOr:
        return x | y;
      case kXor:
        return x ^ y;
      case kShiftLeft:
        return y < kWidth ? x << y : 0;
      default:
        return y < kWidth ? x >> y : 0;
    }
  }
}

template <typename T>
[[gnu::always_inline]] inline bool Compare(BinaryKind kind, const T& a,
                                           const T& b) {
  switch (kind) {
    case BinaryKind::kLess:
      return a < b;
    case BinaryKind::kLessOrEqual:
      return a <= b;
    case BinaryKind::kGreater:
      return a > b;
    case BinaryKind::kGreaterOrEqual:
      return a >= b;
    default:
      return a == b;
  }
}

}  // namespace ortolan

#endif  // ORTOLAN_BACKENDS_COMMON_ARITHMETIC_H_
