#include "runtime/tensor/convert.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "runtime/base/status.h"
#include "runtime/tensor/small_float.h"

namespace ortolan {
namespace {

template <typename Stored, typename Wide, typename Function>
void LoadEach(const void* source, int64_t count, Wide* values,
              Function decode) {
  for (int64_t i = 0; i < count; ++i)
    values[i] =
        static_cast<Wide>(decode(static_cast<const Stored*>(source)[i]));
}

template <typename Stored, typename Wide, typename Function>
void StoreEach(const Wide* values, int64_t count, void* destination,
               Function encode) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<Stored*>(destination)[i] =
        static_cast<Stored>(encode(values[i]));
}

constexpr auto kSame = [](auto value) { return value; };

void Load(DataType type, const void* source, int64_t count, double* values) {
  const auto decode = [type](uint32_t bits) {
    return DecodeSmallFloat(type, bits);
  };
  if (type == DataType::kFloat)
    return LoadEach<float>(source, count, values, kSame);
  if (type == DataType::kDouble)
    return LoadEach<double>(source, count, values, kSame);
  if (IsHalf(type)) return LoadEach<uint16_t>(source, count, values, decode);
  LoadEach<uint8_t>(source, count, values, decode);
}

void Load(DataType type, const void* source, int64_t count, uint64_t* values) {
  const int spare_bits = std::max(8 - ElementBits(type), 0);
  switch (type) {
    case DataType::kBool:
      return LoadEach<uint8_t>(source, count, values,
                               [](uint8_t byte) { return byte != 0; });
    case DataType::kUint16:
      return LoadEach<uint16_t>(source, count, values, kSame);
    case DataType::kUint32:
      return LoadEach<uint32_t>(source, count, values, kSame);
    case DataType::kUint64:
      return LoadEach<uint64_t>(source, count, values, kSame);
    default:
      return LoadEach<uint8_t>(source, count, values, [=](uint8_t byte) {
        return byte & (0xff >> spare_bits);
      });
  }
}

void Load(DataType type, const void* source, int64_t count, int64_t* values) {
  const int spare_bits = std::max(8 - ElementBits(type), 0);
  switch (type) {
    case DataType::kInt16:
      return LoadEach<int16_t>(source, count, values, kSame);
    case DataType::kInt32:
      return LoadEach<int32_t>(source, count, values, kSame);
    case DataType::kInt64:
      return LoadEach<int64_t>(source, count, values, kSame);
    default:
      return LoadEach<uint8_t>(source, count, values, [=](uint8_t byte) {
        return static_cast<int8_t>(byte << spare_bits) >> spare_bits;
      });
  }
}

// The integer's low 64 bits.
template <typename Wide>
uint64_t IntegerBits(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (!(value >= -0x1p63 && value < 0x1p64)) return 0;
    if (value < 0x1p63) return static_cast<int64_t>(value);
  }
  return static_cast<uint64_t>(value);
}

template <typename Wide>
void Store(const Wide* values, int64_t count, DataType type, void* destination,
           bool saturate) {
  if (type == DataType::kFloat)
    return StoreEach<float>(values, count, destination, kSame);
  if (type == DataType::kDouble)
    return StoreEach<double>(values, count, destination, kSame);
  if (type == DataType::kBool)
    return StoreEach<uint8_t>(values, count, destination,
                              [](Wide value) { return value != 0; });
  const int bits = ElementBits(type);
  if (IsFloating(type)) {
    const auto encode = [=](Wide value) {
      return EncodeSmallFloat(type, static_cast<double>(value), saturate);
    };
    return bits == 16 ? StoreEach<uint16_t>(values, count, destination, encode)
                      : StoreEach<uint8_t>(values, count, destination, encode);
  }
  const auto wrap = [mask = ~uint64_t{0} >> (64 - bits)](Wide value) {
    return IntegerBits(value) & mask;
  };
  if (bits == 64) return StoreEach<uint64_t>(values, count, destination, wrap);
  if (bits == 32) return StoreEach<uint32_t>(values, count, destination, wrap);
  if (bits == 16) return StoreEach<uint16_t>(values, count, destination, wrap);
  StoreEach<uint8_t>(values, count, destination, wrap);
}

// `Wide` holds every value of `from` exactly.
template <typename Wide>
void ConvertThrough(DataType from, const void* source, DataType to,
                    void* destination, int64_t count, bool saturate) {
  constexpr int64_t kBlock = 256;
  Wide values[kBlock];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t size = std::min(kBlock, count - done);
    Load(from, static_cast<const char*>(source) + done * ElementSize(from),
         size, values);
    Store(values, size, to,
          static_cast<char*>(destination) + done * ElementSize(to), saturate);
  }
}

bool IsConvertible(DataType type) {
  return IsFloating(type) || IsInteger(type) || type == DataType::kBool;
}

}  // namespace

void ConvertElements(DataType from, const void* source, DataType to,
                     void* destination, int64_t count, bool saturate) {
  if (count == 0) return;
  if (!IsConvertible(from) || !IsConvertible(to)) {
    throw std::invalid_argument(
        absl::StrCat("cannot convert ", from, " to ", to));
  }
  if (from == to) {
    std::memmove(destination, source, count * ElementSize(from));
  } else if (IsFloating(from)) {
    ConvertThrough<double>(from, source, to, destination, count, saturate);
  } else if (IsSignedInteger(from)) {
    ConvertThrough<int64_t>(from, source, to, destination, count, saturate);
  } else {
    ConvertThrough<uint64_t>(from, source, to, destination, count, saturate);
  }
}

absl::StatusOr<Tensor> ConvertTensor(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  if (!IsConvertible(tensor.type()) || !IsConvertible(type))
    return Invalid("cannot convert ", tensor.type(), " to ", type);
  ABSL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(type, tensor.shape()));
  ConvertElements(tensor.type(), tensor.data(), type, result.mutable_data(),
                  tensor.size());
  return result;
}

void UnpackNarrow(int bits, const uint8_t* packed, int64_t count,
                  uint8_t* elements) {
  for (int64_t i = count; i-- > 0;)
    elements[i] = packed[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
}

void PackNarrow(int bits, const uint8_t* elements, int64_t count,
                uint8_t* packed) {
  for (int64_t i = 0; i < count; ++i) {
    const int shift = static_cast<int>(i * bits % 8);
    const int field = (elements[i] & ((1 << bits) - 1)) << shift;
    packed[i * bits / 8] = (shift == 0 ? 0 : packed[i * bits / 8]) | field;
  }
}

}  // namespace ortolan
