// Kernels see every 8-bit tensor as unsigned: flipping an int8's top bit adds
// 128 to it, and the zero point moves with it.

#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTE_FORMAT_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTE_FORMAT_H_

#include <algorithm>
#include <cstdint>

#include "runtime/ops/quantized/quantize.h"
#include "runtime/tensor/data_type.h"

namespace ortolan::onednn {

inline bool IsByte(DataType type) {
  return type == DataType::kUint8 || type == DataType::kInt8;
}

// What to xor a byte of this type with, to make it unsigned.
inline uint8_t SignFlip(DataType type) {
  return type == DataType::kInt8 ? 0x80 : 0;
}

// Calls `body` with a zero of this integer type, which has 8 or 16 bits.
template <typename Body>
void WithLevelType(DataType type, Body body) {
  if (type == DataType::kUint8) return body(uint8_t{});
  if (type == DataType::kInt8) return body(int8_t{});
  type == DataType::kUint16 ? body(uint16_t{}) : body(int16_t{});
}

// How scaled values become bytes.
struct ByteFormat {
  ByteFormat() = default;
  ByteFormat(DataType type, int32_t zero_point,
             QuantizedRange clamp = {-128, 255})
      : flip(SignFlip(type)),
        zero(zero_point + flip),
        low(static_cast<float>(std::max(clamp.low + flip, 0) - zero)),
        high(static_cast<float>(std::min(clamp.high + flip, 255) - zero)) {}

  uint8_t flip = 0;
  // Unsigned.
  int32_t zero = 0;
  // Before the zero point is added.
  float low = 0;
  float high = 0;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BYTE_FORMAT_H_
