#include "abi/host/kernel_info.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>

#include "abi/host/slots.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "abi/objects/status.h"
#include "abi/objects/type_info.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

const OrtOpAttr* OrtKernelInfo::FindAttribute(
    std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &OrtOpAttr::name);
  return found == attributes.end() ? nullptr : &*found;
}

namespace ortolan {
namespace {

using capi::CopyStringToBuffer;

// Selects the inputs or the outputs.
using Arguments = std::vector<ValueSpec> OrtKernelInfo::*;

template <typename T>
absl::StatusOr<const T*> AttributeAs(const OrtKernelInfo& info,
                                     std::string_view name,
                                     OrtOpAttrType type) {
  const OrtOpAttr* attribute = info.FindAttribute(name);
  if (attribute == nullptr)
    return capi::OrtError(
        ORT_FAIL, absl::StrCat("the node has no attribute \"", name, "\""));
  ABSL_RETURN_IF_ERROR(attribute->Require(type, ORT_FAIL));
  return &std::get<T>(attribute->value);
}

template <typename T, OrtOpAttrType kType>
absl::Status GetNumber(const OrtKernelInfo& info, std::string_view name,
                       T& out) {
  ABSL_ASSIGN_OR_RETURN(const T* number, AttributeAs<T>(info, name, kType));
  out = *number;
  return absl::OkStatus();
}

template <typename T, OrtOpAttrType kType>
absl::Status GetNumbers(const OrtKernelInfo& info, std::string_view name,
                        T* out, size_t& size) {
  ABSL_ASSIGN_OR_RETURN(const auto* numbers,
                        AttributeAs<std::vector<T>>(info, name, kType));
  const size_t capacity = std::exchange(size, numbers->size());
  if (out == nullptr) return absl::OkStatus();
  if (capacity < size)
    return Invalid("the buffer has room for ", capacity, " elements, but ",
                   size, " are needed");
  std::ranges::copy(*numbers, out);
  return absl::OkStatus();
}

absl::Status KernelInfoGetAttribute_string(const OrtKernelInfo& info,
                                           std::string_view name, char* out,
                                           size_t& size) {
  ABSL_ASSIGN_OR_RETURN(const auto* text, AttributeAs<std::string>(
                                              info, name, ORT_OP_ATTR_STRING));
  return CopyStringToBuffer(*text, out, size);
}

absl::Status KernelInfoGetAttributeArray_string(const OrtKernelInfo& info,
                                                std::string_view name,
                                                OrtAllocator* allocator,
                                                char*** out, size_t& size) {
  ABSL_ASSIGN_OR_RETURN(
      const auto* strings,
      AttributeAs<std::vector<std::string>>(info, name, ORT_OP_ATTR_STRINGS));
  size = strings->size();
  if (out == nullptr) return absl::OkStatus();
  if (allocator == nullptr) return Invalid("the allocator is null");
  ABSL_ASSIGN_OR_RETURN(auto array,
                        capi::AllocateWith(*allocator, size * sizeof(char*)));
  std::vector<capi::Allocated<char>> copies;
  copies.reserve(size);
  for (const std::string& text : *strings) {
    char* copy = nullptr;
    ABSL_RETURN_IF_ERROR(capi::CopyString(text, *allocator, copy));
    copies.emplace_back(copy, capi::ReturnToAllocator{allocator});
  }
  *out = static_cast<char**>(array.release());
  for (size_t i = 0; i < size; ++i) (*out)[i] = copies[i].release();
  return absl::OkStatus();
}

absl::Status KernelInfoGetAttribute_tensor(const OrtKernelInfo& info,
                                           std::string_view name,
                                           OrtAllocator& allocator,
                                           OrtValue*& out) {
  ABSL_ASSIGN_OR_RETURN(const auto* tensor,
                        AttributeAs<Tensor>(info, name, ORT_OP_ATTR_TENSOR));
  return CopyForClient(*tensor, allocator, out);
}

absl::StatusOr<const ValueSpec*> ArgumentAt(
    const std::vector<ValueSpec>& arguments, size_t index) {
  if (index >= arguments.size())
    return Invalid("index ", index, " is beyond the node's ", arguments.size(),
                   " arguments");
  return &arguments[index];
}

template <Arguments kArguments>
void GetCount(const OrtKernelInfo& info, size_t& out) {
  out = (info.*kArguments).size();
}

template <Arguments kArguments>
absl::Status GetName(const OrtKernelInfo& info, size_t index, char* out,
                     size_t& size) {
  ABSL_ASSIGN_OR_RETURN(const ValueSpec* argument,
                        ArgumentAt(info.*kArguments, index));
  return CopyStringToBuffer(argument->name, out, size);
}

template <Arguments kArguments>
absl::Status GetTypeInfo(const OrtKernelInfo& info, size_t index,
                         OrtTypeInfo*& out) {
  ABSL_ASSIGN_OR_RETURN(const ValueSpec* argument,
                        ArgumentAt(info.*kArguments, index));
  if (argument->name.empty())
    return capi::OrtError(
        ORT_INVALID_GRAPH,
        absl::StrCat("argument ", index, " is omitted, and has no type"));
  out = new OrtTypeInfo(*argument);
  return absl::OkStatus();
}

template <std::string OrtKernelInfo::* kText>
absl::Status GetText(const OrtKernelInfo& info, char* out, size_t& size) {
  return CopyStringToBuffer(info.*kText, out, size);
}

void KernelInfoGetConstantInput_tensor(const OrtKernelInfo& info, size_t index,
                                       int& is_constant, const OrtValue*& out) {
  is_constant =
      index < info.constants.size() && info.constants[index].is_tensor();
  out = is_constant ? &info.constants[index] : nullptr;
}

void KernelInfo_GetOperatorSinceVersion(const OrtKernelInfo& info, int& out) {
  out = info.since_version;
}

void KernelInfo_GetLogger(const OrtKernelInfo& info, const OrtLogger*& out) {
  out = &info.session->logger;
}

void KernelInfo_GetConfigEntries(const OrtKernelInfo& info,
                                 OrtKeyValuePairs*& out) {
  out = new OrtKeyValuePairs(info.session->config);
}

void KernelInfoGetAllocator(const OrtKernelInfo&, int32_t /*memory_type*/,
                            OrtAllocator*& out) {
  out = &capi::DefaultAllocator();
}

void CopyKernelInfo(const OrtKernelInfo& info, OrtKernelInfo*& out) {
  out = new OrtKernelInfo(info);
}

}  // namespace

void FillKernelInfoSlots(capi::ApiTable& api) {
  ORTOLAN_SLOT_AS(api, KernelInfoGetAttribute_float,
                  GetNumber<float, ORT_OP_ATTR_FLOAT>);
  ORTOLAN_SLOT_AS(api, KernelInfoGetAttribute_int64,
                  GetNumber<int64_t, ORT_OP_ATTR_INT>);
  ORTOLAN_SLOT_AS(api, KernelInfoGetAttributeArray_float,
                  GetNumbers<float, ORT_OP_ATTR_FLOATS>);
  ORTOLAN_SLOT_AS(api, KernelInfoGetAttributeArray_int64,
                  GetNumbers<int64_t, ORT_OP_ATTR_INTS>);
  ORTOLAN_SLOT(api, KernelInfoGetAttribute_string);
  ORTOLAN_SLOT(api, KernelInfoGetAttributeArray_string);
  ORTOLAN_SLOT(api, KernelInfoGetAttribute_tensor);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetInputCount,
                  GetCount<&OrtKernelInfo::inputs>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetOutputCount,
                  GetCount<&OrtKernelInfo::outputs>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetInputName,
                  GetName<&OrtKernelInfo::inputs>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetOutputName,
                  GetName<&OrtKernelInfo::outputs>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetInputTypeInfo,
                  GetTypeInfo<&OrtKernelInfo::inputs>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetOutputTypeInfo,
                  GetTypeInfo<&OrtKernelInfo::outputs>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetNodeName, GetText<&OrtKernelInfo::name>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetOperatorDomain,
                  GetText<&OrtKernelInfo::domain>);
  ORTOLAN_SLOT_AS(api, KernelInfo_GetOperatorType,
                  GetText<&OrtKernelInfo::op_type>);
  ORTOLAN_SLOT(api, KernelInfo_GetOperatorSinceVersion);
  ORTOLAN_SLOT(api, KernelInfoGetConstantInput_tensor);
  ORTOLAN_SLOT(api, KernelInfo_GetLogger);
  ORTOLAN_SLOT(api, KernelInfo_GetConfigEntries);
  ORTOLAN_SLOT(api, KernelInfoGetAllocator);
  ORTOLAN_SLOT(api, CopyKernelInfo);
  ORTOLAN_RELEASE_SLOT(api, KernelInfo);
}

}  // namespace ortolan
