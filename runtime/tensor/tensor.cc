#include "runtime/tensor/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <string>

#include "runtime/base/memory.h"
#include "runtime/base/status.h"

namespace ortolan {

Tensor::Tensor(DataType type, ShapeView shape, void* data,
               std::shared_ptr<void> owner)
    : type_(type),
      size_(NumElements(shape)),
      data_(data),
      owner_(std::move(owner)),
      shape_(shape.begin(), shape.end()) {}

absl::StatusOr<Tensor> Tensor::Allocate(DataType type, ShapeView shape) {
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  const int64_t count = NumElements(shape);
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<void> memory,
                        AllocateBytes(count * ElementSize(type)));
  void* data = memory.get();
  if (type == DataType::kString) {
    auto* strings = static_cast<std::string*>(data);
    std::uninitialized_default_construct_n(strings, count);
    memory = std::shared_ptr<void>(data, [strings, count, memory](void*) {
      std::destroy_n(strings, count);
    });
  }
  return Tensor(type, shape, data, std::move(memory));
}

Tensor Tensor::CopyOf(DataType type, ShapeView shape, const void* values) {
  absl::StatusOr<Tensor> copy =
      Tensor(type, shape, const_cast<void*>(values)).Clone();
  if (!copy.ok()) throw std::bad_alloc();
  return *std::move(copy);
}

absl::StatusOr<Tensor> Tensor::Clone() const {
  ABSL_ASSIGN_OR_RETURN(Tensor copy, Allocate(type_, shape_));
  CopyElements(*this, 0, copy, 0, size_);
  return copy;
}

absl::StatusOr<Tensor> Tensor::Retain() const {
  if (owner_ != nullptr) return *this;
  return Clone();
}

void CopyElements(const Tensor& from, int64_t from_offset, const Tensor& to,
                  int64_t to_offset, int64_t count) {
  if (count == 0) return;
  if (from.type() == DataType::kString) {
    std::copy_n(from.data<std::string>() + from_offset, count,
                to.mutable_data<std::string>() + to_offset);
    return;
  }
  const size_t size = ElementSize(from.type());
  std::memmove(to.mutable_data() + to_offset * size,
               from.data() + from_offset * size, count * size);
}

}  // namespace ortolan
