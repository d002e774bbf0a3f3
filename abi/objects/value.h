#ifndef ORTOLAN_ABI_OBJECTS_VALUE_H_
#define ORTOLAN_ABI_OBJECTS_VALUE_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"
#include "runtime/tensor/value.h"

namespace ortolan::capi {

// Whether the C API holds several elements to a byte where a Tensor holds one.
constexpr bool IsPacked(DataType type) {
  return type >= DataType::kUint4 && type != DataType::kFloat8E8M0;
}

// The size of `count` elements as the C API holds them.
size_t PackedByteSize(DataType type, int64_t count);

}  // namespace ortolan::capi

// A value as the client sees it. Copies share the elements.
struct OrtValue {
 public:
  // Holds no value, as for an empty optional.
  OrtValue() = default;
  // Wraps elements in the C API's layout. As cheap as a Tensor: with no owner
  // it touches neither the heap nor a reference count.
  OrtValue(ortolan::DataType type, ortolan::ShapeView shape, void* data,
           std::shared_ptr<void> owner = nullptr,
           const OrtMemoryInfo* lasting_info = nullptr)
      : value_(ortolan::Tensor(type, shape, data, std::move(owner))),
        memory_info_(lasting_info) {}

  // Shares the elements of `value`, or copies them if their type is packed.
  static absl::StatusOr<OrtValue> FromRuntime(ortolan::Value value);
  // A tensor with unset elements, from the client's allocator unless they are
  // strings.
  static absl::StatusOr<OrtValue> Allocate(ortolan::DataType type,
                                           ortolan::ShapeView shape,
                                           OrtAllocator& allocator);

  // The value itself if the runtime can read and write it in place. Null for
  // packed or misaligned elements.
  const ortolan::Value* InPlace() const;
  // Shares the elements if it can. Otherwise copies them, which it also does to
  // make every true bool 1.
  absl::StatusOr<ortolan::Value> ToRuntime() const;
  // Copy the elements to or from a tensor of the same type and size.
  void CopyTo(const ortolan::Tensor& tensor) const;
  void CopyFrom(const ortolan::Tensor& tensor) const;

  ortolan::Value::Kind kind() const { return value_.kind(); }
  bool is_tensor() const { return value_.is_tensor(); }
  ortolan::ValueType type() const { return value_.type(); }

  // For a tensor.
  ortolan::DataType element_type() const { return value_.tensor().type(); }
  const ortolan::Shape& shape() const { return value_.tensor().shape(); }
  int64_t size() const { return value_.tensor().size(); }
  size_t byte_size() const {
    return ortolan::capi::PackedByteSize(element_type(), size());
  }
  void* data() const { return value_.tensor().mutable_data(); }
  const OrtMemoryInfo& memory_info() const;

 private:
  // Breaks Tensor's rules on layout whenever InPlace() is null. The tensors in
  // a sequence or a map are in the runtime's layout.
  ortolan::Value value_;
  const OrtMemoryInfo* memory_info_ = nullptr;
};

#endif  // ORTOLAN_ABI_OBJECTS_VALUE_H_
