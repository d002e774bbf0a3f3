#include "abi/objects/status.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

constexpr absl::string_view kCodePayload = "ortolan/OrtErrorCode";

// Returned when there is no memory for another. Its message is short enough to
// need none itself.
OrtStatus* OutOfMemoryStatus() {
  static absl::NoDestructor<OrtStatus> status(
      OrtStatus{ORT_FAIL, "out of memory"});
  return status.get();
}

OrtErrorCode CodeOf(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kCodePayload);
  if (int code = 0; payload && absl::SimpleAtoi(std::string(*payload), &code)) {
    return static_cast<OrtErrorCode>(code);
  }
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return ORT_INVALID_ARGUMENT;
    case absl::StatusCode::kNotFound:
      return ORT_NO_SUCHFILE;
    case absl::StatusCode::kDataLoss:
      return ORT_INVALID_PROTOBUF;
    case absl::StatusCode::kUnimplemented:
      return ORT_NOT_IMPLEMENTED;
    case absl::StatusCode::kInternal:
      return ORT_RUNTIME_EXCEPTION;
    default:
      return ORT_FAIL;
  }
}

absl::StatusCode NearestCode(OrtErrorCode code) {
  switch (code) {
    case ORT_INVALID_ARGUMENT:
    case ORT_INVALID_GRAPH:
      return absl::StatusCode::kInvalidArgument;
    case ORT_NO_SUCHFILE:
      return absl::StatusCode::kNotFound;
    case ORT_INVALID_PROTOBUF:
      return absl::StatusCode::kDataLoss;
    case ORT_NOT_IMPLEMENTED:
      return absl::StatusCode::kUnimplemented;
    case ORT_RUNTIME_EXCEPTION:
      return absl::StatusCode::kInternal;
    default:
      return absl::StatusCode::kUnknown;
  }
}

}  // namespace

absl::Status WithOrtCode(OrtErrorCode code, absl::Status status) {
  const std::string number = absl::StrCat(static_cast<int>(code));
  status.SetPayload(kCodePayload, absl::Cord(number));
  return status;
}

absl::Status OrtError(OrtErrorCode code, absl::string_view message) {
  return WithOrtCode(code, absl::Status(NearestCode(code), message));
}

bool HasOrtCode(const absl::Status& status) {
  return status.GetPayload(kCodePayload).has_value();
}

OrtStatus* NewOrtStatus(OrtErrorCode code, absl::string_view message) noexcept {
  try {
    return new OrtStatus{code, std::string(message)};
  } catch (const std::exception&) {
    return OutOfMemoryStatus();
  }
}

OrtStatus* ToOrtStatus(const absl::Status& status) noexcept {
  return status.ok() ? nullptr : NewOrtStatus(CodeOf(status), status.message());
}

OrtStatus* CurrentExceptionAsOrtStatus() noexcept {
  try {
    return ToOrtStatus(CurrentExceptionAsStatus());
  } catch (const std::exception&) {
    return OutOfMemoryStatus();
  }
}

void ReleaseOrtStatus(OrtStatus* status) noexcept {
  if (status != OutOfMemoryStatus()) delete status;
}

absl::Status ConsumeOrtStatus(OrtStatus* status) {
  if (status == nullptr) return absl::OkStatus();
  const std::unique_ptr<OrtStatus, decltype(&ReleaseOrtStatus)> owner(
      status, ReleaseOrtStatus);
  return status->code == ORT_OK ? absl::OkStatus()
                                : OrtError(status->code, status->message);
}

}  // namespace ortolan::capi
