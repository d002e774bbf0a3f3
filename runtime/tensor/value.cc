#include "runtime/tensor/value.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

// Turns "<name>(x)" into "x".
bool Unwrap(std::string_view& text, std::string_view name) {
  if (!text.starts_with(name) || !text.substr(name.size()).starts_with('(') ||
      !text.ends_with(')'))
    return false;
  text = text.substr(name.size() + 1, text.size() - name.size() - 2);
  return true;
}

}  // namespace

ValueType ValueType::Map(DataType key, DataType element) {
  ValueType type = element;
  type.key = key;
  return type;
}

ValueType ValueType::SequenceOf(ValueType item) {
  item.sequence = true;
  return item;
}

ValueType ValueType::OptionalOf(ValueType content) {
  content.optional = true;
  return content;
}

std::optional<ValueType> ValueType::Parse(std::string_view text) {
  ValueType type;
  type.optional = Unwrap(text, "optional");
  type.sequence = Unwrap(text, "seq");
  if (Unwrap(text, "map")) {
    const size_t comma = text.find(',');
    const std::optional<DataType> key = DataTypeFromName(text.substr(0, comma));
    if (!key || comma == std::string_view::npos) return std::nullopt;
    type.key = *key;
    text = absl::StripAsciiWhitespace(text.substr(comma + 1));
  }
  Unwrap(text, "tensor");
  const std::optional<DataType> element = DataTypeFromName(text);
  if (!element) return std::nullopt;
  type.element = *element;
  return type;
}

std::string ValueType::ToString() const {
  std::string text = absl::StrCat("tensor(", element, ")");
  if (is_map()) text = absl::StrCat("map(", key, ",", text, ")");
  if (sequence) text = absl::StrCat("seq(", text, ")");
  if (optional) text = absl::StrCat("optional(", text, ")");
  return text;
}

Value Value::Sequence(ValueType item_type, std::vector<Value> items) {
  Value value;
  value.kind_ = Kind::kSequence;
  value.item_type_ = item_type;
  value.items_ = std::make_shared<const std::vector<Value>>(std::move(items));
  return value;
}

Value Value::Map(Tensor keys, Tensor values) {
  Value value;
  value.kind_ = Kind::kMap;
  // An initialiser list would copy them.
  std::vector<Value> items;
  items.reserve(2);
  items.emplace_back(std::move(keys));
  items.emplace_back(std::move(values));
  value.items_ = std::make_shared<const std::vector<Value>>(std::move(items));
  return value;
}

ValueType Value::type() const {
  if (kind_ == Kind::kSequence) return ValueType::SequenceOf(item_type_);
  if (kind_ == Kind::kMap)
    return ValueType::Map(keys().type(), values().type());
  return tensor_.type();
}

absl::StatusOr<Value> Value::Retain() const {
  if (!is_tensor()) return *this;
  return tensor_.Retain();
}

absl::StatusOr<Value> Value::Clone() const {
  if (is_none()) return *this;
  if (is_tensor()) return tensor_.Clone();
  std::vector<Value> items;
  items.reserve(items_->size());
  for (const Value& item : *items_) {
    ABSL_ASSIGN_OR_RETURN(items.emplace_back(), item.Clone());
  }
  Value copy = *this;
  copy.items_ = std::make_shared<const std::vector<Value>>(std::move(items));
  return copy;
}

bool HasType(const Value& value, ValueType type) {
  if (value.is_none()) return type.optional;
  type.optional = false;
  return value.is_tensor() ? type == value.tensor().type()
                           : type == value.type();
}

}  // namespace ortolan
