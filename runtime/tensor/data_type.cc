#include "runtime/tensor/data_type.h"

#include <array>

namespace ortolan {
namespace {

enum Category : uint8_t { kOther, kReal, kSigned, kUnsigned };

struct Description {
  std::string_view name;
  int bits;
  Category category;
};

constexpr std::array<Description, kDataTypeCount> kTypes = {{
    {"undefined", 8, kOther},
    {"float", 32, kReal},
    {"uint8", 8, kUnsigned},
    {"int8", 8, kSigned},
    {"uint16", 16, kUnsigned},
    {"int16", 16, kSigned},
    {"int32", 32, kSigned},
    {"int64", 64, kSigned},
    {"string", 8 * sizeof(std::string), kOther},
    {"bool", 8, kOther},
    {"float16", 16, kReal},
    {"double", 64, kReal},
    {"uint32", 32, kUnsigned},
    {"uint64", 64, kUnsigned},
    {"complex64", 64, kOther},
    {"complex128", 128, kOther},
    {"bfloat16", 16, kReal},
    {"float8e4m3fn", 8, kReal},
    {"float8e4m3fnuz", 8, kReal},
    {"float8e5m2", 8, kReal},
    {"float8e5m2fnuz", 8, kReal},
    {"uint4", 4, kUnsigned},
    {"int4", 4, kSigned},
    {"float4e2m1", 4, kReal},
    {"float8e8m0", 8, kReal},
    {"uint2", 2, kUnsigned},
    {"int2", 2, kSigned},
}};

const Description& Describe(DataType type) {
  return kTypes[static_cast<size_t>(type)];
}

}  // namespace

std::optional<DataType> DataTypeFromNumber(int64_t number) {
  if (number <= 0 || number >= kDataTypeCount) return std::nullopt;
  return static_cast<DataType>(number);
}

std::string_view DataTypeName(DataType type) { return Describe(type).name; }

std::optional<DataType> DataTypeFromName(std::string_view name) {
  for (int i = 1; i < kDataTypeCount; ++i) {
    if (kTypes[i].name == name) return static_cast<DataType>(i);
  }
  return std::nullopt;
}

size_t ElementSize(DataType type) { return (Describe(type).bits + 7) / 8; }
int ElementBits(DataType type) { return Describe(type).bits; }
bool IsFloating(DataType type) { return Describe(type).category == kReal; }
bool IsSignedInteger(DataType type) {
  return Describe(type).category == kSigned;
}
bool IsUnsignedInteger(DataType type) {
  return Describe(type).category == kUnsigned;
}

}  // namespace ortolan
