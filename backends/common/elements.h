// Work on elements of any type.

#ifndef ORTOLAN_BACKENDS_COMMON_ELEMENTS_H_
#define ORTOLAN_BACKENDS_COMMON_ELEMENTS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace ortolan {

// Calls `body` with an ElementSize, of any type but string, as a constant. A
// memcpy of that size is then one move.
template <typename Body>
decltype(auto) WithElementSize(size_t size, Body&& body) {
  switch (size) {
    case 1:
      return body(std::integral_constant<size_t, 1>());
    case 2:
      return body(std::integral_constant<size_t, 2>());
    case 4:
      return body(std::integral_constant<size_t, 4>());
    case 8:
      return body(std::integral_constant<size_t, 8>());
    default:
      return body(std::integral_constant<size_t, 16>());
  }
}

// Writes `count` copies of the element at `value`, or zeros if it is null.
void FillBytes(std::byte* to, int64_t count, const std::byte* value,
               size_t element_size);

// Likewise for any type. The zero of strings is the empty one.
void FillElements(const Tensor& to, int64_t offset, int64_t count,
                  const std::byte* value = nullptr);

// Numbers that compare as the elements do, with NaN above all and equal to
// itself. A complex element gives two, one for each part.
std::vector<uint64_t> OrderKeys(const Tensor& tensor);

// Maps a double to its key.
uint64_t OrderKey(double value);

// A complex tensor's parts, as a vector. Any other tensor as it is.
Tensor RealParts(const Tensor& tensor);

}  // namespace ortolan

#endif  // ORTOLAN_BACKENDS_COMMON_ELEMENTS_H_
