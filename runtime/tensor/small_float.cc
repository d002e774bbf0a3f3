#include "runtime/tensor/small_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace ortolan {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

enum class Specials : uint8_t {
  // Infinity follows the largest number, and NaNs follow that.
  kIeee,
  // NaN follows the largest number.
  kNanOnly,
  // NaN takes the place of negative zero.
  kUnsignedZero,
  kNone,
};

struct Format {
  int mantissa_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;
  uint32_t nan;
  Specials specials;
};

constexpr Format FormatOf(DataType type) {
  switch (type) {
    case DataType::kFloat16:
      return {10, 15, 0x8000, 0x7bff, 0x7e00, Specials::kIeee};
    case DataType::kBfloat16:
      return {7, 127, 0x8000, 0x7f7f, 0x7fc0, Specials::kIeee};
    case DataType::kFloat8E4M3Fn:
      return {3, 7, 0x80, 0x7e, 0x7f, Specials::kNanOnly};
    case DataType::kFloat8E4M3Fnuz:
      return {3, 8, 0x80, 0x7f, 0x80, Specials::kUnsignedZero};
    case DataType::kFloat8E5M2:
      return {2, 15, 0x80, 0x7b, 0x7e, Specials::kIeee};
    case DataType::kFloat8E5M2Fnuz:
      return {2, 16, 0x80, 0x7f, 0x80, Specials::kUnsignedZero};
    default:
      return {1, 1, 0x8, 0x7, 0x8, Specials::kNone};
  }
}

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

constexpr uint32_t kExponentOnlyNan = 0xff;
constexpr int kExponentOnlyBias = 127;

uint32_t EncodeExponentOnly(double value, bool saturate) {
  if (std::isnan(value)) return kExponentOnlyNan;
  value = std::abs(value);
  if (value < PowerOfTwo(-kExponentOnlyBias))
    return saturate ? 0 : kExponentOnlyNan;
  if (value > PowerOfTwo(kExponentOnlyBias)) return kExponentOnlyNan - saturate;
  const int exponent = std::ilogb(value);
  return exponent + kExponentOnlyBias + (value > PowerOfTwo(exponent));
}

}  // namespace

double DecodeSmallFloat(DataType type, uint32_t bits) {
  if (type == DataType::kFloat8E8M0)
    return bits == kExponentOnlyNan
               ? kNan
               : PowerOfTwo(static_cast<int>(bits) - kExponentOnlyBias);
  const Format format = FormatOf(type);
  if (format.specials == Specials::kUnsignedZero && bits == format.nan)
    return kNan;
  const uint32_t code = bits & (format.sign - 1);
  double magnitude = kNan;
  if (code <= format.largest) {
    const int exponent = std::max<int>(code >> format.mantissa_bits, 1);
    const uint32_t significand =
        code - ((exponent - 1) << format.mantissa_bits);
    magnitude =
        significand * PowerOfTwo(exponent - format.bias - format.mantissa_bits);
  } else if (format.specials == Specials::kIeee && code == format.largest + 1) {
    magnitude = std::numeric_limits<double>::infinity();
  }
  return (bits & format.sign) != 0 ? -magnitude : magnitude;
}

uint32_t EncodeSmallFloat(DataType type, double value, bool saturate) {
  if (type == DataType::kFloat8E8M0) return EncodeExponentOnly(value, saturate);
  const Format format = FormatOf(type);
  const uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan | sign;

  // Beyond every format's range, yet small enough for the arithmetic below.
  const double magnitude = std::min(std::abs(value), 0x1p130);
  const int exponent = std::max(
      static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023,
      1 - format.bias);
  // Adding 2^52 rounds to an integer. A carry moves on into the exponent.
  const double significand =
      (magnitude * PowerOfTwo(format.mantissa_bits - exponent) + 0x1p52) -
      0x1p52;
  const uint32_t code = static_cast<uint32_t>(significand) +
                        ((exponent + format.bias - 1) << format.mantissa_bits);

  if (code == 0 && format.specials == Specials::kUnsignedZero) return 0;
  if (code <= format.largest) return code | sign;
  if (format.specials == Specials::kNone || (saturate && !IsHalf(type)))
    return format.largest | sign;
  return (format.specials == Specials::kIeee ? format.largest + 1
                                             : format.nan) |
         sign;
}

}  // namespace ortolan
