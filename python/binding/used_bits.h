#ifndef ORTOLAN_PYTHON_BINDING_USED_BITS_H_
#define ORTOLAN_PYTHON_BINDING_USED_BITS_H_

#include <cstdint>

#include "absl/types/span.h"

namespace ortolan::python {

// The bits that are set in any of the bytes.
uint8_t UsedBits(absl::Span<const uint8_t> bytes);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_USED_BITS_H_
