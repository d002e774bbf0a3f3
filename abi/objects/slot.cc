#include "abi/objects/slot.h"

#include "absl/strings/str_format.h"

namespace ortolan::capi::slot_internal {

OrtStatus* NullArgument(const char* slot, int position) noexcept {
  char message[128];
  absl::SNPrintF(message, sizeof message, "%s: argument %d must not be null",
                 slot, position);
  return NewOrtStatus(ORT_INVALID_ARGUMENT, message);
}

}  // namespace ortolan::capi::slot_internal
