#ifndef ORTOLAN_RUNTIME_TENSOR_TENSOR_H_
#define ORTOLAN_RUNTIME_TENSOR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/tensor/data_type.h"
#include "runtime/tensor/shape.h"

namespace ortolan {

// A dense row-major array. Copies share the elements. A tensor either shares
// ownership of its memory or borrows it from someone who keeps it alive.
class Tensor {
 public:
  Tensor() = default;
  // Wraps `data`, aligned for its type, which `owner` keeps alive if given.
  // `shape` must have passed CheckShape.
  Tensor(DataType type, ShapeView shape, void* data,
         std::shared_ptr<void> owner = nullptr);

  // The elements are uninitialised, or empty if they are strings.
  static absl::StatusOr<Tensor> Allocate(DataType type, ShapeView shape);

  // For values that the program itself supplies: `shape` must fit `values`.
  // Throws std::bad_alloc, as a container would.
  template <typename T>
  static Tensor Of(ShapeView shape, absl::Span<const T> values) {
    return CopyOf(DataTypeOf<T>(), shape, values.data());
  }
  template <typename T>
  static Tensor Vector(absl::Span<const T> values) {
    return Of<T>({static_cast<int64_t>(values.size())}, values);
  }
  template <typename T>
  static Tensor Scalar(const T& value) {
    return CopyOf(DataTypeOf<T>(), {}, &value);
  }

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  // A negative axis counts from the end.
  int64_t dim(int axis) const {
    return shape_[axis < 0 ? axis + rank() : axis];
  }
  int64_t size() const { return size_; }
  size_t byte_size() const { return size_ * ElementSize(type_); }

  template <typename T = std::byte>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  template <typename T = std::byte>
  T* mutable_data() const {
    return static_cast<T*>(data_);
  }
  template <typename T>
  absl::Span<const T> span() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  template <typename T>
  absl::Span<T> mutable_span() const {
    return {mutable_data<T>(), static_cast<size_t>(size_)};
  }

  // Null if the memory is borrowed.
  const std::shared_ptr<void>& owner() const { return owner_; }
  // Points the tensor at other memory.
  void Rebind(void* data, std::shared_ptr<void> owner = nullptr) {
    data_ = data;
    owner_ = std::move(owner);
  }

  // The same elements under a shape of the same size.
  Tensor Reshaped(ShapeView shape) const {
    return {type_, shape, data_, owner_};
  }
  absl::StatusOr<Tensor> Clone() const;
  // A tensor that is safe to keep: this one, or a clone if it is borrowed.
  absl::StatusOr<Tensor> Retain() const;

 private:
  static Tensor CopyOf(DataType type, ShapeView shape, const void* values);

  DataType type_ = DataType::kUndefined;
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
  Shape shape_;
};

// Copies `count` elements of any one type, strings included. Offsets are in
// elements.
void CopyElements(const Tensor& from, int64_t from_offset, const Tensor& to,
                  int64_t to_offset, int64_t count);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_TENSOR_TENSOR_H_
