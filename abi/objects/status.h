// Between absl::Status and the C API's OrtStatus.

#ifndef ORTOLAN_ABI_OBJECTS_STATUS_H_
#define ORTOLAN_ABI_OBJECTS_STATUS_H_

#include <string>

#include "absl/status/status.h"
#include "onnxruntime_c_api.h"

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace ortolan::capi {

// An error that reaches the client with exactly this code, whatever context is
// added on the way. Other errors get the nearest code to their own.
absl::Status WithOrtCode(OrtErrorCode code, absl::Status status);
absl::Status OrtError(OrtErrorCode code, absl::string_view message);
bool HasOrtCode(const absl::Status& status);

// Null for success. The client releases it.
OrtStatus* ToOrtStatus(const absl::Status& status) noexcept;
OrtStatus* NewOrtStatus(OrtErrorCode code, absl::string_view message) noexcept;
// Call it only inside a catch block.
OrtStatus* CurrentExceptionAsOrtStatus() noexcept;
void ReleaseOrtStatus(OrtStatus* status) noexcept;

// Releases `status`, which may be null, and keeps its code.
absl::Status ConsumeOrtStatus(OrtStatus* status);

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_OBJECTS_STATUS_H_
