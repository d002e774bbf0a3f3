#include "abi/api/arguments.h"

#include <string>
#include <vector>

#include "abi/objects/allocator.h"

namespace ortolan::capi {

absl::Status CheckIndex(std::string_view what, size_t index, size_t count) {
  if (index >= count)
    return Invalid(what, " ", index, " is out of range: there are ", count);
  return absl::OkStatus();
}

absl::Status CheckEnum(std::string_view what, int32_t number, int32_t first,
                       int32_t last) {
  if (number < first || number > last) {
    return Invalid(what, " is ", number, ", but must be from ", first, " to ",
                   last);
  }
  return absl::OkStatus();
}

absl::StatusOr<OrtLoggingLevel> ToLoggingLevel(int32_t number) {
  ABSL_RETURN_IF_ERROR(CheckEnum("the logging level", number,
                                 ORT_LOGGING_LEVEL_VERBOSE,
                                 ORT_LOGGING_LEVEL_FATAL));
  return static_cast<OrtLoggingLevel>(number);
}

absl::Status AddConfigEntry(StringMap& config, std::string_view key,
                            std::string_view value) {
  constexpr size_t kMaxKey = 1024;
  constexpr size_t kMaxValue = 8192;
  if (key.empty() || key.size() > kMaxKey)
    return Invalid("a config key must have 1 to ", kMaxKey, " bytes");
  if (value.size() > kMaxValue)
    return Invalid("the value of \"", key, "\" has more than ", kMaxValue,
                   " bytes");
  config[std::string(key)] = value;
  return absl::OkStatus();
}

absl::Status CopyStrings(absl::Span<const std::string_view> strings,
                         OrtAllocator& allocator, char**& out) {
  ABSL_ASSIGN_OR_RETURN(
      Allocated<void> array,
      AllocateWith(allocator, strings.size() * sizeof(char*)));
  std::vector<Allocated<char>> copies;
  copies.reserve(strings.size());
  for (std::string_view text : strings) {
    char* copy = nullptr;
    ABSL_RETURN_IF_ERROR(CopyString(text, allocator, copy));
    copies.emplace_back(copy, &allocator);
  }
  out = static_cast<char**>(array.release());
  for (size_t i = 0; i < copies.size(); ++i) out[i] = copies[i].release();
  return absl::OkStatus();
}

}  // namespace ortolan::capi
