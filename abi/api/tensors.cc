#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "abi/objects/type_info.h"
#include "abi/objects/value.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

absl::StatusOr<DataType> CheckTypeAndShape(int32_t type, const int64_t* dims,
                                           size_t rank) {
  ABSL_RETURN_IF_ERROR(CheckArray("dimensions", dims, rank));
  ABSL_RETURN_IF_ERROR(CheckShape({dims, rank}));
  const DataType known = FromOrtType(type).value_or(DataType::kUndefined);
  if (known == DataType::kUndefined)
    return Unsupported("there is no element type ", type);
  return known;
}

absl::Status CheckTensor(const OrtValue& value, OrtErrorCode code = ORT_FAIL) {
  return value.is_tensor() ? absl::OkStatus()
                           : OrtError(code, "the value is not a tensor");
}

absl::Status CreateTensorAsOrtValue(OrtAllocator& allocator,
                                    const int64_t* dims, size_t rank,
                                    int32_t type, OrtValue*& out) {
  ABSL_ASSIGN_OR_RETURN(const DataType element,
                        CheckTypeAndShape(type, dims, rank));
  ABSL_ASSIGN_OR_RETURN(OrtValue value,
                        OrtValue::Allocate(element, {dims, rank}, allocator));
  out = new OrtValue(std::move(value));
  return absl::OkStatus();
}

// Checks that the client's memory can hold a tensor.
absl::StatusOr<DataType> CheckBuffer(const OrtMemoryInfo& info,
                                     const void* data, size_t bytes,
                                     const int64_t* dims, size_t rank,
                                     int32_t type) {
  ABSL_RETURN_IF_ERROR(CheckHostMemory(info));
  ABSL_ASSIGN_OR_RETURN(const DataType element,
                        CheckTypeAndShape(type, dims, rank));
  if (element == DataType::kString)
    return Invalid(
        "strings cannot live in the caller's memory; use "
        "CreateTensorAsOrtValue");
  const size_t needed = PackedByteSize(element, NumElements({dims, rank}));
  if (bytes < needed) {
    return Invalid("the buffer has ", bytes, " bytes, but ", element, " ",
                   ShapeString({dims, rank}), " needs ", needed);
  }
  ABSL_RETURN_IF_ERROR(CheckArray("elements", data, needed));
  return element;
}

absl::Status CreateTensorWithDataAsOrtValue(const OrtMemoryInfo& info,
                                            void* data, size_t bytes,
                                            const int64_t* dims, size_t rank,
                                            int32_t type, OrtValue*& out) {
  ABSL_ASSIGN_OR_RETURN(const DataType element,
                        CheckBuffer(info, data, bytes, dims, rank, type));
  out = new OrtValue(element, {dims, rank}, data, nullptr,
                     &CpuMemoryInfo(info.allocator_type, info.memory_type));
  return absl::OkStatus();
}

absl::Status CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator& deleter,
                                                      void* data, size_t bytes,
                                                      const int64_t* dims,
                                                      size_t rank, int32_t type,
                                                      OrtValue*& out) {
  const OrtMemoryInfo* info =
      deleter.Info != nullptr ? deleter.Info(&deleter) : nullptr;
  if (info == nullptr || deleter.Free == nullptr)
    return Invalid("the deleter lacks Info or Free");
  ABSL_ASSIGN_OR_RETURN(const DataType element,
                        CheckBuffer(*info, data, bytes, dims, rank, type));
  // The memory stays the client's until nothing more can fail.
  const auto owner = std::make_shared<Allocated<void>>(nullptr, &deleter);
  out = new OrtValue(element, {dims, rank}, data, owner);
  owner->reset(data);
  return absl::OkStatus();
}

absl::Status GetTensorData(const OrtValue& value, const void*& out) {
  ABSL_RETURN_IF_ERROR(CheckTensor(value, ORT_RUNTIME_EXCEPTION));
  out = value.size() > 0 ? value.data() : nullptr;
  return absl::OkStatus();
}

absl::Status GetTensorMutableData(OrtValue& value, void*& out) {
  return GetTensorData(value, const_cast<const void*&>(out));
}

absl::Status GetTensorSizeInBytes(const OrtValue& value, size_t& out) {
  if (!value.is_tensor() || value.element_type() == DataType::kString) {
    return Invalid("only a tensor of numbers has a size in bytes");
  }
  out = value.byte_size();
  return absl::OkStatus();
}

absl::Status GetTensorMemoryInfo(const OrtValue& value,
                                 const OrtMemoryInfo*& out) {
  out = &value.memory_info();
  return CheckTensor(value);
}

absl::Status GetTensorTypeAndShape(const OrtValue& value,
                                   OrtTensorTypeAndShapeInfo*& out) {
  if (value.kind() == Value::Kind::kNone) return Invalid("the value is empty");
  ABSL_RETURN_IF_ERROR(CheckTensor(value));
  out = new OrtTensorTypeAndShapeInfo(value.element_type(), value.shape());
  return absl::OkStatus();
}

absl::Status GetTensorElementTypeAndShapeDataReference(
    const OrtValue& value, ONNXTensorElementDataType& type,
    const int64_t*& dims, size_t& rank) {
  if (!value.is_tensor()) return Invalid("the value is not a tensor");
  type = ToOrtType(value.element_type());
  rank = value.shape().size();
  dims = rank > 0 ? value.shape().data() : nullptr;
  return absl::OkStatus();
}

absl::Status TensorAt(OrtValue& value, const int64_t* index, size_t rank,
                      void*& out) {
  ABSL_RETURN_IF_ERROR(CheckTensor(value));
  ABSL_RETURN_IF_ERROR(CheckArray("indices", index, rank));
  const DataType type = value.element_type();
  if (type == DataType::kString || IsPacked(type))
    return Invalid("an element of type ", type, " has no address");
  const Shape& shape = value.shape();
  if (rank != shape.size())
    return Invalid(rank, " indices were given for the shape ",
                   ShapeString(shape));
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) {
      return Invalid("the index ", ShapeString({index, rank}),
                     " is outside the shape ", ShapeString(shape));
    }
    offset = offset * shape[axis] + index[axis];
  }
  out = static_cast<std::byte*>(value.data()) + offset * ElementSize(type);
  return absl::OkStatus();
}

absl::Status CopyTensors(const OrtEnv*, const OrtValue* const* sources,
                         OrtValue* const* destinations, OrtSyncStream*,
                         size_t count) {
  if (count == 0) return Invalid("no tensors were given");
  ABSL_RETURN_IF_ERROR(CheckPointers("sources", sources, count));
  ABSL_RETURN_IF_ERROR(CheckPointers("destinations", destinations, count));
  for (size_t i = 0; i < count; ++i) {
    const OrtValue& from = *sources[i];
    const OrtValue& to = *destinations[i];
    if (!from.is_tensor() || from.type() != to.type() ||
        from.size() != to.size()) {
      return Invalid("source and destination ", i,
                     " must be tensors of one type and size");
    }
    if (from.element_type() == DataType::kString) {
      from.CopyTo(to.InPlace()->tensor());
    } else if (from.size() > 0) {
      std::memmove(to.data(), from.data(), from.byte_size());
    }
  }
  return absl::OkStatus();
}

}  // namespace

void FillTensorSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, CreateTensorAsOrtValue);
  ORTOLAN_SLOT(api, CreateTensorWithDataAsOrtValue);
  ORTOLAN_SLOT(api, CreateTensorWithDataAndDeleterAsOrtValue);
  ORTOLAN_RELEASE_SLOT(api, Value);
  ORTOLAN_SLOT_AS(api, IsTensor, [](const OrtValue& value, int& out) {
    out = value.is_tensor();
  });
  ORTOLAN_SLOT_AS(api, IsSparseTensor,
                  [](const OrtValue&, int& out) { out = 0; });
  ORTOLAN_SLOT(api, GetTensorData);
  ORTOLAN_SLOT(api, GetTensorMutableData);
  ORTOLAN_SLOT(api, GetTensorSizeInBytes);
  ORTOLAN_SLOT(api, GetTensorMemoryInfo);
  ORTOLAN_SLOT(api, GetTensorTypeAndShape);
  ORTOLAN_SLOT(api, GetTensorElementTypeAndShapeDataReference);
  ORTOLAN_SLOT(api, TensorAt);
  ORTOLAN_SLOT(api, CopyTensors);
}

}  // namespace ortolan::capi
