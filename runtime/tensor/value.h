#ifndef ORTOLAN_RUNTIME_TENSOR_VALUE_H_
#define ORTOLAN_RUNTIME_TENSOR_VALUE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace ortolan {

// The static type of a value: a tensor or a map, perhaps in a sequence, perhaps
// optional.
struct ValueType {
  ValueType() = default;
  ValueType(DataType tensor_element)  // NOLINT(google-explicit-constructor)
      : element(tensor_element) {}

  static ValueType Map(DataType key, DataType element);
  static ValueType SequenceOf(ValueType item);
  static ValueType OptionalOf(ValueType content);
  // Reads the spelling of ONNX's schemas or of ToString.
  static std::optional<ValueType> Parse(std::string_view text);

  bool known() const { return element != DataType::kUndefined; }
  bool is_map() const { return key != DataType::kUndefined; }
  bool is_tensor() const { return !is_map() && !sequence && !optional; }
  // As ONNX Runtime spells it, such as "seq(map(int64,tensor(float)))".
  std::string ToString() const;

  friend bool operator==(const ValueType&, const ValueType&) = default;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const ValueType& type) {
    sink.Append(type.ToString());
  }

  DataType element = DataType::kUndefined;
  DataType key = DataType::kUndefined;
  bool sequence = false;
  bool optional = false;
};

// What flows along an edge of a graph. An optional is its content, or kNone.
// Copies are shallow. Sequences and maps are immutable, and own their tensors.
class Value {
 public:
  enum class Kind : uint8_t { kNone, kTensor, kSequence, kMap };

  Value() = default;
  Value(Tensor tensor)  // NOLINT(google-explicit-constructor)
      : kind_(Kind::kTensor), tensor_(std::move(tensor)) {}
  static Value Sequence(ValueType item_type, std::vector<Value> items);
  // Two vectors of one length.
  static Value Map(Tensor keys, Tensor values);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }
  // Never optional, and unknown for kNone.
  ValueType type() const;

  // An undefined tensor unless this is one.
  const Tensor& tensor() const { return tensor_; }
  Tensor& tensor() { return tensor_; }
  // For a sequence.
  const std::vector<Value>& items() const { return *items_; }
  // For a map.
  const Tensor& keys() const { return (*items_)[0].tensor(); }
  const Tensor& values() const { return (*items_)[1].tensor(); }

  // A value that is safe to keep; see Tensor::Retain.
  absl::StatusOr<Value> Retain() const;
  // A value that shares no memory with this one.
  absl::StatusOr<Value> Clone() const;

 private:
  Kind kind_ = Kind::kNone;
  ValueType item_type_;
  Tensor tensor_;
  std::shared_ptr<const std::vector<Value>> items_;
};

// Whether `value` may stand where `type` is wanted.
bool HasType(const Value& value, ValueType type);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_TENSOR_VALUE_H_
