#include "abi/objects/status.h"

#include "abi/api/topics.h"

namespace ortolan::capi {

void FillStatusSlots(ApiTable& api) {
  api.CreateStatus = [](OrtErrorCode code, const char* message) noexcept {
    return NewOrtStatus(code, message != nullptr ? message : "");
  };
  // A null status means success.
  api.GetErrorCode = [](const OrtStatus* status) noexcept {
    return status != nullptr ? status->code : ORT_OK;
  };
  api.GetErrorMessage = [](const OrtStatus* status) noexcept {
    return status != nullptr ? status->message.c_str() : "";
  };
  api.ReleaseStatus = ReleaseOrtStatus;
}

}  // namespace ortolan::capi
