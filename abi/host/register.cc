#include "abi/host/register.h"

#include "abi/api/table.h"
#include "abi/host/domain.h"
#include "abi/host/library.h"
#include "runtime/base/status.h"

namespace ortolan {

CustomOpLibrary::CustomOpLibrary(const capi::StringMap& config)
    : registered_{.api_base = &capi::ApiBase(), .config = config} {}

absl::StatusOr<CustomOpLibrary> CustomOpLibrary::Load(
    const std::string& path, const capi::StringMap& config) {
  CustomOpLibrary library(config);
  ABSL_RETURN_IF_ERROR(LoadCustomOpsLibrary(path, library.registered_));
  return library;
}

absl::StatusOr<CustomOpLibrary> CustomOpLibrary::FromFunction(
    RegisterCustomOpsFn function, const capi::StringMap& config) {
  CustomOpLibrary library(config);
  ABSL_RETURN_IF_ERROR(
      CallRegisterCustomOps(function, Origin{}, library.registered_));
  return library;
}

absl::Status CustomOpLibrary::AddTo(SessionOptions& options,
                                    const OrtLogger& logger,
                                    const capi::StringMap& config) const {
  OrtSessionOptions own = registered_;
  for (const auto& [key, value] : config) own.config[key] = value;
  return AddCustomOps(own, logger, options);
}

absl::Status RegisterCustomOpsLibrary(const std::string& path,
                                      SessionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const CustomOpLibrary library,
                        CustomOpLibrary::Load(path));
  return library.AddTo(options);
}

}  // namespace ortolan
