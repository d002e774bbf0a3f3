#include "abi/host/attribute.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "abi/host/slots.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "abi/objects/status.h"
#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

OrtOpAttrType OrtOpAttr::type() const {
  return std::visit(
      absl::Overload{
          [](int64_t) { return ORT_OP_ATTR_INT; },
          [](float) { return ORT_OP_ATTR_FLOAT; },
          [](const std::string&) { return ORT_OP_ATTR_STRING; },
          [](const ortolan::Tensor&) { return ORT_OP_ATTR_TENSOR; },
          [](const std::vector<int64_t>&) { return ORT_OP_ATTR_INTS; },
          [](const std::vector<float>&) { return ORT_OP_ATTR_FLOATS; },
          [](const std::vector<std::string>&) { return ORT_OP_ATTR_STRINGS; },
          [](const std::shared_ptr<const ortolan::GraphSpec>&) {
            return ORT_OP_ATTR_GRAPH;
          },
          [](const auto&) { return ORT_OP_ATTR_UNDEFINED; }},
      value);
}

absl::Status OrtOpAttr::Require(OrtOpAttrType wanted, OrtErrorCode code) const {
  if (type() == wanted) return absl::OkStatus();
  constexpr std::string_view kNames[] = {"of a kind that the API lacks",
                                         "an integer",
                                         "a list of integers",
                                         "a float",
                                         "a list of floats",
                                         "a string",
                                         "a list of strings",
                                         "a graph",
                                         "a tensor"};
  return ortolan::capi::OrtError(
      code, absl::StrCat("attribute \"", name, "\" is ", kNames[type()],
                         ", not ", kNames[wanted]));
}

namespace ortolan {
namespace {

template <typename T>
std::vector<T> ListOf(const void* data, int length) {
  return {static_cast<const T*>(data), static_cast<const T*>(data) + length};
}

absl::StatusOr<Attribute> MakeAttribute(const void* data, int length,
                                        int32_t type) {
  const bool single = type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_FLOAT ||
                      type == ORT_OP_ATTR_TENSOR;
  if (length < 0) return Invalid("an attribute cannot have length ", length);
  if (data == nullptr && (single || length > 0))
    return Invalid("the attribute's data is null");
  switch (type) {
    case ORT_OP_ATTR_INT:
      return *static_cast<const int64_t*>(data);
    case ORT_OP_ATTR_FLOAT:
      return *static_cast<const float*>(data);
    case ORT_OP_ATTR_STRING:
      return std::string(
          std::string_view(static_cast<const char*>(data), length));
    case ORT_OP_ATTR_INTS:
      return ListOf<int64_t>(data, length);
    case ORT_OP_ATTR_FLOATS:
      return ListOf<float>(data, length);
    case ORT_OP_ATTR_STRINGS: {
      const std::vector<const char*> strings =
          ListOf<const char*>(data, length);
      if (std::ranges::count(strings, nullptr) > 0)
        return Invalid("one of the attribute's strings is null");
      return std::vector<std::string>(strings.begin(), strings.end());
    }
    case ORT_OP_ATTR_TENSOR: {
      ABSL_ASSIGN_OR_RETURN(const Value value,
                            static_cast<const OrtValue*>(data)->ToRuntime());
      if (!value.is_tensor())
        return Invalid("the attribute's value is no tensor");
      return value.tensor().Clone();
    }
    default:
      return Invalid("cannot make an attribute of type ", type);
  }
}

absl::Status CreateOpAttr(std::string_view name, const void* data, int length,
                          int32_t type, OrtOpAttr*& out) {
  ABSL_ASSIGN_OR_RETURN(Attribute value, MakeAttribute(data, length, type));
  out = new OrtOpAttr{std::string(name), std::move(value)};
  return absl::OkStatus();
}

template <typename T>
std::string BytesOf(const T* values, size_t count) {
  return std::string(std::string_view(reinterpret_cast<const char*>(values),
                                      count * sizeof(T)));
}

// Only the strings of a list are terminated.
std::string BytesOf(const Attribute& value) {
  return std::visit(
      absl::Overload{[](int64_t number) { return BytesOf(&number, 1); },
                     [](float number) { return BytesOf(&number, 1); },
                     [](const std::string& text) { return text; },
                     [](const std::vector<int64_t>& list) {
                       return BytesOf(list.data(), list.size());
                     },
                     [](const std::vector<float>& list) {
                       return BytesOf(list.data(), list.size());
                     },
                     [](const std::vector<std::string>& list) {
                       std::string bytes;
                       for (const std::string& text : list)
                         bytes.append(text).push_back('\0');
                       return bytes;
                     },
                     [](const auto&) { return std::string(); }},
      value);
}

absl::Status ReadOpAttr(const OrtOpAttr& attribute, int32_t type, void* data,
                        size_t capacity, size_t& size) {
  size = 0;
  if (type < ORT_OP_ATTR_INT || type > ORT_OP_ATTR_STRINGS)
    return Invalid(
        "ReadOpAttr reads numbers, strings and their lists, not type ", type);
  ABSL_RETURN_IF_ERROR(attribute.Require(static_cast<OrtOpAttrType>(type),
                                         ORT_INVALID_ARGUMENT));
  const std::string bytes = BytesOf(attribute.value);
  size = bytes.size();
  if (data == nullptr) capacity = 0;
  if (capacity < size)
    return Invalid("the buffer has ", capacity, " bytes, but ", size,
                   " are needed");
  std::ranges::copy(bytes, static_cast<char*>(data));
  return absl::OkStatus();
}

absl::Status OpAttr_GetTensorAttributeAsOrtValue(const OrtOpAttr& attribute,
                                                 OrtValue*& out) {
  ABSL_RETURN_IF_ERROR(
      attribute.Require(ORT_OP_ATTR_TENSOR, ORT_INVALID_ARGUMENT));
  return CopyForClient(std::get<Tensor>(attribute.value),
                       capi::DefaultAllocator(), out);
}

void OpAttr_GetType(const OrtOpAttr& attribute, OrtOpAttrType& out) {
  out = attribute.type();
}

void OpAttr_GetName(const OrtOpAttr& attribute, const char*& out) {
  out = attribute.name.c_str();
}

}  // namespace

absl::Status CopyForClient(const Tensor& tensor, OrtAllocator& allocator,
                           OrtValue*& out) {
  ABSL_ASSIGN_OR_RETURN(
      OrtValue copy,
      OrtValue::Allocate(tensor.type(), tensor.shape(), allocator));
  copy.CopyFrom(tensor);
  out = new OrtValue(std::move(copy));
  return absl::OkStatus();
}

void FillAttributeSlots(capi::ApiTable& api) {
  ORTOLAN_SLOT(api, CreateOpAttr);
  ORTOLAN_SLOT(api, ReadOpAttr);
  ORTOLAN_SLOT(api, OpAttr_GetTensorAttributeAsOrtValue);
  ORTOLAN_SLOT(api, OpAttr_GetType);
  ORTOLAN_SLOT(api, OpAttr_GetName);
  ORTOLAN_RELEASE_SLOT(api, OpAttr);
}

}  // namespace ortolan
