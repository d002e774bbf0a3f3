#include "abi/host/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "abi/host/domain.h"
#include "abi/host/plugin_call.h"
#include "abi/host/shared_library.h"
#include "abi/host/slots.h"
#include "abi/objects/slot.h"
#include "abi/objects/status.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

// The too-new version that the registration on this thread has asked for.
thread_local uint32_t* refused_version = nullptr;

OrtStatus* UnknownSlot() {
  return capi::NewOrtStatus(ORT_NOT_IMPLEMENTED,
                            "this function is newer than Ortolan's API");
}

// Few libraries check GetApi's result for null. One that asks for too new a
// version gets this, to live through its registration, and is refused after it.
struct PaddedTable {
  explicit PaddedTable(const OrtApi& api)
      : known(static_cast<const capi::ApiTable&>(api)) {
    unknown.fill(UnknownSlot);
  }

  capi::ApiTable known;
  std::array<OrtStatus* (*)(), 1024> unknown;
};

// Libraries may keep the result for ever.
const OrtApiBase& WatchedApiBase(const OrtApiBase& base) {
  static const OrtApiBase plain = base;
  static const OrtApiBase watched = {
      .GetApi = [](uint32_t version) noexcept -> const OrtApi* {
        if (version <= capi::kApiVersion || refused_version == nullptr)
          return plain.GetApi(version);
        *refused_version = version;
        static const PaddedTable padded(*plain.GetApi(capi::kApiVersion));
        return &padded.known;
      },
      .GetVersionString = plain.GetVersionString};
  return watched;
}

absl::Status CallEntryPoint(RegisterCustomOpsFn entry_point,
                            OrtSessionOptions& options) {
  uint32_t refused = 0;
  uint32_t* const outer = std::exchange(refused_version, &refused);
  const absl::Status status = CallPlugin([&] {
    return capi::ConsumeOrtStatus(
        entry_point(&options, &WatchedApiBase(*options.api_base)));
  });
  refused_version = outer;
  if (refused == 0) return status;
  return Invalid("it asks for API version ", refused, ", but 1 to ",
                 capi::kApiVersion, " are supported");
}

absl::Status RegisterCustomOpsLibrary_V2(OrtSessionOptions& options,
                                         std::string_view path) {
  return LoadCustomOpsLibrary(std::string(path), options);
}

// The client gets a reference of its own to close, and so cannot unload the
// library under a session.
absl::Status RegisterCustomOpsLibrary(OrtSessionOptions& options,
                                      std::string_view path, void*& handle) {
  handle = nullptr;
  const std::string name(path);
  ABSL_RETURN_IF_ERROR(LoadCustomOpsLibrary(name, options));
  handle = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  return absl::OkStatus();
}

absl::Status RegisterCustomOpsUsingFunction(OrtSessionOptions& options,
                                            std::string_view name) {
  const Origin origin{absl::StrCat("custom-op function \"", name, "\"")};
  const auto entry_point = reinterpret_cast<RegisterCustomOpsFn>(
      dlsym(RTLD_DEFAULT, std::string(name).c_str()));
  if (entry_point == nullptr)
    return capi::OrtError(
        ORT_FAIL,
        absl::StrCat(origin.label, ": the process exports no such symbol"));
  return CallRegisterCustomOps(entry_point, origin, options);
}

absl::Status EnableOrtCustomOps(OrtSessionOptions&) {
  return capi::OrtError(ORT_FAIL,
                        "onnxruntime-extensions is not built in; load its "
                        "library with RegisterCustomOpsLibrary_V2");
}

}  // namespace

absl::Status CallRegisterCustomOps(RegisterCustomOpsFn entry_point,
                                   const Origin& origin,
                                   OrtSessionOptions& options) {
  // Descriptors that the client added before are not this library's concern.
  auto earlier = std::exchange(options.custom_op_domains, {});
  absl::Status status = CallEntryPoint(entry_point, options);
  if (!status.ok()) status = WithContext(origin.label, status);
  for (const auto& added : options.custom_op_domains) {
    if (added->origin.library == nullptr) added->origin = origin;
  }
  SessionOptions trial;
  if (status.ok()) status = AddCustomOps(options, OrtLogger{}, trial);
  if (status.ok())
    earlier.insert(earlier.end(), options.custom_op_domains.begin(),
                   options.custom_op_domains.end());
  options.custom_op_domains = std::move(earlier);
  return status;
}

absl::Status LoadCustomOpsLibrary(const std::string& path,
                                  OrtSessionOptions& options) {
  const std::string label = absl::StrCat("custom-op library \"", path, "\"");
  const absl::StatusOr<std::shared_ptr<void>> library = OpenSharedLibrary(path);
  if (!library.ok()) return WithContext(label, library.status());
  if (std::ranges::count(options.custom_op_libraries, *library) > 0)
    return absl::OkStatus();
  const auto entry_point = reinterpret_cast<RegisterCustomOpsFn>(
      dlsym(library->get(), "RegisterCustomOps"));
  if (entry_point == nullptr) {
    return capi::OrtError(
        ORT_FAIL,
        absl::StrCat(label,
                     ": it does not export the C function RegisterCustomOps"));
  }
  ABSL_RETURN_IF_ERROR(
      CallRegisterCustomOps(entry_point, {label, *library}, options));
  options.custom_op_libraries.push_back(*library);
  return absl::OkStatus();
}

void FillLibrarySlots(capi::ApiTable& api) {
  ORTOLAN_SLOT(api, RegisterCustomOpsLibrary);
  ORTOLAN_SLOT(api, RegisterCustomOpsLibrary_V2);
  ORTOLAN_SLOT(api, RegisterCustomOpsUsingFunction);
  ORTOLAN_SLOT(api, EnableOrtCustomOps);
}

}  // namespace ortolan
