#ifndef ORTOLAN_RUNTIME_TENSOR_DATA_TYPE_H_
#define ORTOLAN_RUNTIME_TENSOR_DATA_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace ortolan {

// Numbered as in ONNX. In a Tensor, the 4-bit and 2-bit types take one byte per
// element, in its low bits with the rest zero; a bool is the byte 0 or 1; and a
// string is a std::string.
enum class DataType : uint8_t {
  kUndefined = 0,
  kFloat,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kDouble,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3Fn,
  kFloat8E4M3Fnuz,
  kFloat8E5M2,
  kFloat8E5M2Fnuz,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
};
inline constexpr int kDataTypeCount = 27;

// Empty for zero and for numbers that ONNX does not define.
std::optional<DataType> DataTypeFromNumber(int64_t number);
// ONNX's spelling, such as "float" or "float8e4m3fn".
std::string_view DataTypeName(DataType type);
std::optional<DataType> DataTypeFromName(std::string_view name);

// Bytes per element in a Tensor.
size_t ElementSize(DataType type);
// Bits per element in a file, where the narrow types are packed.
int ElementBits(DataType type);

bool IsFloating(DataType type);
bool IsSignedInteger(DataType type);
bool IsUnsignedInteger(DataType type);
inline bool IsInteger(DataType type) {
  return IsSignedInteger(type) || IsUnsignedInteger(type);
}
inline bool IsHalf(DataType type) {
  return type == DataType::kFloat16 || type == DataType::kBfloat16;
}

template <typename T>
consteval DataType DataTypeOf() {
  if (std::is_same_v<T, float>) return DataType::kFloat;
  if (std::is_same_v<T, double>) return DataType::kDouble;
  if (std::is_same_v<T, bool>) return DataType::kBool;
  if (std::is_same_v<T, int8_t>) return DataType::kInt8;
  if (std::is_same_v<T, int16_t>) return DataType::kInt16;
  if (std::is_same_v<T, int32_t>) return DataType::kInt32;
  if (std::is_same_v<T, int64_t>) return DataType::kInt64;
  if (std::is_same_v<T, uint8_t>) return DataType::kUint8;
  if (std::is_same_v<T, uint16_t>) return DataType::kUint16;
  if (std::is_same_v<T, uint32_t>) return DataType::kUint32;
  if (std::is_same_v<T, uint64_t>) return DataType::kUint64;
  if (std::is_same_v<T, std::string>) return DataType::kString;
  return DataType::kUndefined;
}

template <typename Sink>
void AbslStringify(Sink& sink, DataType type) {
  sink.Append(DataTypeName(type));
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_TENSOR_DATA_TYPE_H_
