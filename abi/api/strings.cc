#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/slot.h"
#include "abi/objects/value.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

using Strings = absl::Span<std::string>;

absl::StatusOr<Strings> StringsOf(const OrtValue& value) {
  if (value.element_type() != DataType::kString)
    return OrtError(ORT_FAIL, "the value is not a tensor of strings");
  return Strings(static_cast<std::string*>(value.data()), value.size());
}

absl::StatusOr<std::string*> ElementOf(const OrtValue& value, size_t index) {
  ABSL_ASSIGN_OR_RETURN(const Strings strings, StringsOf(value));
  ABSL_RETURN_IF_ERROR(CheckIndex("element", index, strings.size()));
  return &strings[index];
}

size_t TotalLength(Strings strings) {
  size_t length = 0;
  for (const std::string& text : strings) length += text.size();
  return length;
}

absl::Status CheckRoom(const void* buffer, size_t size, size_t needed) {
  if (size < needed)
    return OrtError(
        ORT_FAIL, absl::StrCat("the buffer has ", size, " bytes, but ", needed,
                               " are needed"));
  return CheckArray("characters", buffer, needed);
}

absl::Status FillStringTensor(OrtValue& value, const char* const* texts,
                              size_t count) {
  ABSL_ASSIGN_OR_RETURN(const Strings strings, StringsOf(value));
  if (count != strings.size())
    return Invalid(count, " strings were given for a tensor of ",
                   strings.size());
  ABSL_RETURN_IF_ERROR(CheckPointers("strings", texts, count));
  std::copy_n(texts, count, strings.begin());
  return absl::OkStatus();
}

absl::Status FillStringTensorElement(OrtValue& value, std::string_view text,
                                     size_t index) {
  ABSL_ASSIGN_OR_RETURN(std::string* const element, ElementOf(value, index));
  *element = text;
  return absl::OkStatus();
}

absl::Status GetResizedStringTensorElementBuffer(OrtValue& value, size_t index,
                                                 size_t length, char*& out) {
  ABSL_ASSIGN_OR_RETURN(std::string* const element, ElementOf(value, index));
  element->resize(length);
  out = element->data();
  return absl::OkStatus();
}

absl::Status GetStringTensorDataLength(const OrtValue& value, size_t& out) {
  ABSL_ASSIGN_OR_RETURN(const Strings strings, StringsOf(value));
  out = TotalLength(strings);
  return absl::OkStatus();
}

absl::Status GetStringTensorContent(const OrtValue& value, void* buffer,
                                    size_t size, size_t* offsets,
                                    size_t offset_count) {
  ABSL_ASSIGN_OR_RETURN(const Strings strings, StringsOf(value));
  if (offset_count != strings.size()) {
    return OrtError(ORT_FAIL, absl::StrCat("there is room for ", offset_count,
                                           " offsets, but the tensor has ",
                                           strings.size(), " strings"));
  }
  ABSL_RETURN_IF_ERROR(CheckArray("offsets", offsets, offset_count));
  ABSL_RETURN_IF_ERROR(CheckRoom(buffer, size, TotalLength(strings)));
  size_t offset = 0;
  for (const std::string& text : strings) {
    *offsets++ = offset;
    offset += text.copy(static_cast<char*>(buffer) + offset, text.size());
  }
  return absl::OkStatus();
}

absl::Status GetStringTensorElementLength(const OrtValue& value, size_t index,
                                          size_t& out) {
  ABSL_ASSIGN_OR_RETURN(const std::string* element, ElementOf(value, index));
  out = element->size();
  return absl::OkStatus();
}

absl::Status GetStringTensorElement(const OrtValue& value, size_t size,
                                    size_t index, void* buffer) {
  ABSL_ASSIGN_OR_RETURN(const std::string* element, ElementOf(value, index));
  ABSL_RETURN_IF_ERROR(CheckRoom(buffer, size, element->size()));
  element->copy(static_cast<char*>(buffer), element->size());
  return absl::OkStatus();
}

}  // namespace

void FillStringSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, FillStringTensor);
  ORTOLAN_SLOT(api, FillStringTensorElement);
  ORTOLAN_SLOT(api, GetResizedStringTensorElementBuffer);
  ORTOLAN_SLOT(api, GetStringTensorDataLength);
  ORTOLAN_SLOT(api, GetStringTensorContent);
  ORTOLAN_SLOT(api, GetStringTensorElementLength);
  ORTOLAN_SLOT(api, GetStringTensorElement);
}

}  // namespace ortolan::capi
