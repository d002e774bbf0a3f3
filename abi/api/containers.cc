// Sequences, maps and optionals.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/slot.h"
#include "abi/objects/type_info.h"
#include "abi/objects/value.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

template <typename... Parts>
absl::Status Fail(const Parts&... parts) {
  return OrtError(ORT_FAIL, absl::StrCat(parts...));
}

template <typename Key>
std::vector<int64_t> KeyOrder(absl::Span<const Key> keys) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key_at = [&](int64_t i) -> const Key& { return keys[i]; };
  std::ranges::stable_sort(order, {}, key_at);
  order.erase(std::ranges::unique(order, {}, key_at).begin(), order.end());
  return order;
}

// Reorders `column` as a std::map would: by key, the first of equal keys
// winning.
absl::StatusOr<Tensor> SortByKey(const Tensor& keys, const Tensor& column) {
  const std::vector<int64_t> order = keys.type() == DataType::kString
                                         ? KeyOrder(keys.span<std::string>())
                                         : KeyOrder(keys.span<int64_t>());
  ABSL_ASSIGN_OR_RETURN(Tensor sorted,
                        Tensor::Allocate(column.type(), {std::ssize(order)}));
  for (int64_t i = 0; i < sorted.size(); ++i)
    CopyElements(column, order[i], sorted, i, 1);
  return sorted;
}

absl::StatusOr<Value> MakeMap(const std::vector<Value>& parts) {
  if (parts.size() != 2 || !parts[0].is_tensor() || !parts[1].is_tensor()) {
    return Fail("a map is made of two tensors: its keys and its values");
  }
  const Tensor& keys = parts[0].tensor();
  const Tensor& values = parts[1].tensor();
  if (keys.type() != DataType::kInt64 && keys.type() != DataType::kString) {
    return Fail("a map's keys must be int64 or string, not ", keys.type());
  }
  if (keys.rank() > 1 || values.rank() > 1 || keys.size() != values.size()) {
    return Fail("a map's keys and values must be vectors of one length, not ",
                ShapeString(keys.shape()), " and ",
                ShapeString(values.shape()));
  }
  ABSL_ASSIGN_OR_RETURN(Tensor sorted_keys, SortByKey(keys, keys));
  ABSL_ASSIGN_OR_RETURN(Tensor sorted_values, SortByKey(keys, values));
  return Value::Map(std::move(sorted_keys), std::move(sorted_values));
}

absl::StatusOr<Value> MakeSequence(std::vector<Value> items) {
  const ValueType type = items[0].type();
  if (!type.known() || type.sequence)
    return Fail("a sequence holds tensors or maps");
  for (Value& item : items) {
    if (item.type() != type)
      return Fail("a sequence cannot hold both ", type, " and ", item.type());
    ABSL_ASSIGN_OR_RETURN(item, item.Retain());
  }
  return Value::Sequence(type, std::move(items));
}

absl::Status CreateValue(const OrtValue* const* parts, size_t count,
                         int32_t kind, OrtValue*& out) {
  if (count == 0) return Fail("at least one value is needed");
  if (kind != ONNX_TYPE_MAP && kind != ONNX_TYPE_SEQUENCE)
    return Fail("CreateValue makes only sequences and maps");
  ABSL_RETURN_IF_ERROR(CheckPointers("values", parts, count));
  std::vector<Value> items(count);
  for (size_t i = 0; i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(items[i], parts[i]->ToRuntime());
  }
  ABSL_ASSIGN_OR_RETURN(Value made, kind == ONNX_TYPE_MAP
                                        ? MakeMap(items)
                                        : MakeSequence(std::move(items)));
  ABSL_ASSIGN_OR_RETURN(OrtValue value, OrtValue::FromRuntime(std::move(made)));
  out = new OrtValue(std::move(value));
  return absl::OkStatus();
}

absl::Status GetValueCount(const OrtValue& value, size_t& out) {
  if (value.kind() == Value::Kind::kMap) {
    out = 2;
  } else if (value.kind() == Value::Kind::kSequence) {
    out = value.InPlace()->items().size();
  } else {
    return Fail("the value is neither a sequence nor a map");
  }
  return absl::OkStatus();
}

// A tensor is copied, since the client may write to it.
absl::StatusOr<OrtValue> CopyOut(const Value& item, OrtAllocator& allocator) {
  if (!item.is_tensor()) return OrtValue::FromRuntime(item);
  ABSL_ASSIGN_OR_RETURN(OrtValue copy,
                        OrtValue::Allocate(item.tensor().type(),
                                           item.tensor().shape(), allocator));
  copy.CopyFrom(item.tensor());
  return copy;
}

absl::Status GetValue(const OrtValue& value, int index, OrtAllocator& allocator,
                      OrtValue*& out) {
  size_t count = 0;
  ABSL_RETURN_IF_ERROR(GetValueCount(value, count));
  if (index < 0 || static_cast<size_t>(index) >= count)
    return Fail("index ", index, " is out of range: there are ", count,
                " values");
  const Value& container = *value.InPlace();
  Value item;
  if (value.kind() == Value::Kind::kMap) {
    ABSL_ASSIGN_OR_RETURN(
        item, SortByKey(container.keys(),
                        index == 0 ? container.keys() : container.values()));
  } else {
    item = container.items()[index];
  }
  ABSL_ASSIGN_OR_RETURN(OrtValue copy, CopyOut(item, allocator));
  out = new OrtValue(std::move(copy));
  return absl::OkStatus();
}

void GetValueType(const OrtValue& value, ONNXType& out) {
  out = OrtTypeInfo(value.type(), {}).kind();
}

void GetTypeInfo(const OrtValue& value, OrtTypeInfo*& out) {
  if (value.kind() == Value::Kind::kNone) {
    out = nullptr;
  } else if (value.is_tensor()) {
    out = new OrtTypeInfo(value.type(), {value.element_type(), value.shape()});
  } else {
    out = new OrtTypeInfo(value.type(), {});
  }
}

}  // namespace

void FillContainerSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, CreateValue);
  ORTOLAN_SLOT(api, GetValueCount);
  ORTOLAN_SLOT(api, GetValue);
  ORTOLAN_SLOT(api, GetValueType);
  ORTOLAN_SLOT(api, GetTypeInfo);
  ORTOLAN_SLOT_AS(api, HasValue, [](const OrtValue& value, int& out) {
    out = value.kind() != Value::Kind::kNone;
  });
}

}  // namespace ortolan::capi
