// Conversions between numeric element types, with the rules of ONNX's Cast.
// They let a plain kernel be written once, on double or int64_t.

#ifndef ORTOLAN_RUNTIME_TENSOR_CONVERT_H_
#define ORTOLAN_RUNTIME_TENSOR_CONVERT_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/tensor/tensor.h"

namespace ortolan {

// Converts `count` elements between any two types but strings and complex
// numbers. Floating results round to nearest even. Integers wrap between
// integer types; a float becomes an integer by truncation and then wraps too,
// with NaN and values beyond 64 bits giving 0. `saturate` makes the 8-bit
// floats clamp rather than overflow.
void ConvertElements(DataType from, const void* source, DataType to,
                     void* destination, int64_t count, bool saturate = true);

// `tensor` itself if it has the type already.
absl::StatusOr<Tensor> ConvertTensor(const Tensor& tensor, DataType type);

template <typename T>
std::vector<T> ReadAs(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  ConvertElements(tensor.type(), tensor.data(), DataTypeOf<T>(), values.data(),
                  tensor.size());
  return values;
}

template <typename T>
T ElementAs(const Tensor& tensor, int64_t index = 0) {
  T value{};
  ConvertElements(tensor.type(),
                  tensor.data() + index * ElementSize(tensor.type()),
                  DataTypeOf<T>(), &value, 1);
  return value;
}

// `values` holds one element for each of the tensor's.
template <typename T>
void WriteFrom(const std::vector<T>& values, const Tensor& tensor) {
  ConvertElements(DataTypeOf<T>(), values.data(), tensor.type(),
                  tensor.mutable_data(), tensor.size());
}

// Between a Tensor's one element per byte and ONNX's packed layout of the 4-bit
// and 2-bit types, low bits first. `packed` may be the start of `elements`.
void UnpackNarrow(int bits, const uint8_t* packed, int64_t count,
                  uint8_t* elements);
void PackNarrow(int bits, const uint8_t* elements, int64_t count,
                uint8_t* packed);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_TENSOR_CONVERT_H_
