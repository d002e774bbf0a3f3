#include "abi/objects/value.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "abi/objects/allocator.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

using ::ortolan::DataType;
using ::ortolan::Tensor;
using ::ortolan::Value;
using ::ortolan::capi::IsPacked;

size_t ortolan::capi::PackedByteSize(DataType type, int64_t count) {
  return IsPacked(type) ? CeilDiv(count * ElementBits(type), 8)
                        : count * ElementSize(type);
}

absl::StatusOr<OrtValue> OrtValue::FromRuntime(Value value) {
  const Tensor& tensor = value.tensor();
  if (IsPacked(tensor.type())) {
    ABSL_ASSIGN_OR_RETURN(OrtValue packed,
                          Allocate(tensor.type(), tensor.shape(),
                                   ortolan::capi::DefaultAllocator()));
    packed.CopyFrom(tensor);
    return packed;
  }
  OrtValue result;
  result.value_ = std::move(value);
  return result;
}

absl::StatusOr<OrtValue> OrtValue::Allocate(DataType type,
                                            ortolan::ShapeView shape,
                                            OrtAllocator& allocator) {
  ABSL_RETURN_IF_ERROR(ortolan::CheckShape(shape));
  if (type == DataType::kString) {
    ABSL_ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(type, shape));
    return FromRuntime(std::move(strings));
  }
  const size_t bytes =
      ortolan::capi::PackedByteSize(type, ortolan::NumElements(shape));
  ABSL_ASSIGN_OR_RETURN(auto memory,
                        ortolan::capi::AllocateWith(allocator, bytes));
  void* data = memory.get();
  return OrtValue(type, shape, data, std::move(memory));
}

const Value* OrtValue::InPlace() const {
  if (!is_tensor()) return &value_;
  if (IsPacked(element_type())) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(data());
  const bool aligned =
      address % 8 == 0 || address % ortolan::ElementSize(element_type()) == 0;
  return aligned ? &value_ : nullptr;
}

absl::StatusOr<Value> OrtValue::ToRuntime() const {
  const bool odd_bools =
      element_type() == DataType::kBool &&
      std::ranges::any_of(value_.tensor().span<uint8_t>(),
                          [](uint8_t byte) { return byte > 1; });
  if (InPlace() != nullptr && !odd_bools) return value_;
  ABSL_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(element_type(), shape()));
  CopyTo(copy);
  return Value(std::move(copy));
}

void OrtValue::CopyTo(const Tensor& tensor) const {
  if (size() == 0) return;
  const auto* bytes = static_cast<const uint8_t*>(data());
  if (IsPacked(element_type())) {
    ortolan::UnpackNarrow(ortolan::ElementBits(element_type()), bytes, size(),
                          tensor.mutable_data<uint8_t>());
  } else if (element_type() == DataType::kBool) {
    std::transform(bytes, bytes + size(), tensor.mutable_data<uint8_t>(),
                   [](uint8_t byte) { return byte != 0; });
  } else {
    ortolan::CopyElements(value_.tensor(), 0, tensor, 0, size());
  }
}

void OrtValue::CopyFrom(const Tensor& tensor) const {
  if (size() == 0) return;
  if (IsPacked(element_type())) {
    ortolan::PackNarrow(ortolan::ElementBits(element_type()),
                        tensor.data<uint8_t>(), size(),
                        static_cast<uint8_t*>(data()));
  } else {
    ortolan::CopyElements(tensor, 0, value_.tensor(), 0, size());
  }
}

const OrtMemoryInfo& OrtValue::memory_info() const {
  return memory_info_ != nullptr ? *memory_info_
                                 : ortolan::capi::CpuMemoryInfo();
}
