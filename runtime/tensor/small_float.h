// The floating-point formats of 16 bits and fewer.

#ifndef ORTOLAN_RUNTIME_TENSOR_SMALL_FLOAT_H_
#define ORTOLAN_RUNTIME_TENSOR_SMALL_FLOAT_H_

#include <cstdint>

#include "runtime/tensor/data_type.h"

namespace ortolan {

double DecodeSmallFloat(DataType type, uint32_t bits);

// Rounds to nearest even, except that float8e8m0 rounds up. `saturate` concerns
// only the 8-bit formats.
uint32_t EncodeSmallFloat(DataType type, double value, bool saturate);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_TENSOR_SMALL_FLOAT_H_
