// Checks on arguments that several topics share.

#ifndef ORTOLAN_ABI_API_ARGUMENTS_H_
#define ORTOLAN_ABI_API_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "abi/objects/key_value_pairs.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "onnxruntime_c_api.h"
#include "runtime/base/status.h"

namespace ortolan::capi {

// An array may be null only if it is empty.
inline absl::Status CheckArray(std::string_view what, const void* array,
                               size_t count) {
  if (array == nullptr && count > 0) [[unlikely]]
    return Invalid("the array of ", what, " is null");
  return absl::OkStatus();
}

// Likewise, and no entry may be null.
template <typename T>
absl::Status CheckPointers(std::string_view what, T* const* array,
                           size_t count) {
  ABSL_RETURN_IF_ERROR(CheckArray(what, array, count));
  for (size_t i = 0; i < count; ++i) {
    if (array[i] == nullptr) [[unlikely]]
      return Invalid("entry ", i, " of the ", what, " is null");
  }
  return absl::OkStatus();
}

absl::Status CheckIndex(std::string_view what, size_t index, size_t count);

// Refuses a number outside [first, last].
absl::Status CheckEnum(std::string_view what, int32_t number, int32_t first,
                       int32_t last);
absl::StatusOr<OrtLoggingLevel> ToLoggingLevel(int32_t number);

// For session and run options, with ONNX Runtime's limits on length.
absl::Status AddConfigEntry(StringMap& config, std::string_view key,
                            std::string_view value);

// Copies `strings` and an array of them into memory from `allocator`, all of
// which the client frees. The array is null if it is empty.
absl::Status CopyStrings(absl::Span<const std::string_view> strings,
                         OrtAllocator& allocator, char**& out);

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_ARGUMENTS_H_
