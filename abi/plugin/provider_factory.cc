#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string_view>
#include <utility>

#include "abi/plugin/host.h"
#include "abi/plugin/plugin.h"
#include "abi/plugin/provider.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backends/builtin_backends.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::plugin {
namespace {

// The host stores a provider's options among the session's config entries.
constexpr std::string_view kOptionPrefix = "ep.ortolanexecutionprovider.";

absl::Status SetProviderOption(std::string_view key, std::string_view value,
                               SessionOptions& options) {
  if (key == "backend" || key == "precision" || key == "memory_limit")
    return options.SetConfigEntry(absl::StrCat("ortolan.", key), value);
  if (key != "threads")
    return Invalid(kProviderName, " has no option \"", key,
                   "\"; it has backend, memory_limit, precision and threads");
  if (absl::SimpleAtoi(value, &options.threads) && options.threads >= 0 &&
      options.threads <= kMaxThreads)
    return absl::OkStatus();
  return Invalid("threads is \"", value, "\", but must be a number from 0 to ",
                 kMaxThreads);
}

absl::StatusOr<SessionOptions> ReadOptions(const Host& host,
                                           const OrtSessionOptions* source) {
  ABSL_ASSIGN_OR_RETURN(auto* entries,
                        host.Get<OrtKeyValuePairs*>(
                            &OrtApi::GetSessionOptionsConfigEntries, source));
  const absl::Cleanup release = [&] { host->ReleaseKeyValuePairs(entries); };
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  host->GetKeyValuePairs(entries, &keys, &values, &count);
  SessionOptions options;
  for (size_t i = 0; i < count; ++i) {
    std::string_view key = keys[i];
    ABSL_RETURN_IF_ERROR(absl::ConsumePrefix(&key, kOptionPrefix)
                             ? SetProviderOption(key, values[i], options)
                             : options.SetConfigEntry(key, values[i]));
  }
  // A bad option would otherwise look like a graph with no supported node.
  ABSL_RETURN_IF_ERROR(
      Session::FromSpec({}, BuiltinBackends(), options).status());
  return options;
}

struct Factory : OrtEpFactory {
  Factory(Host own_host, int release)
      : OrtEpFactory{.ort_version_supported = kProviderApiVersion},
        host(own_host),
        host_release(release) {
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "Ortolan"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return "0.1.0"; };
    GetSupportedDevices =
        [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
           size_t hardware_count, OrtEpDevice** devices, size_t capacity,
           size_t* count) noexcept -> OrtStatus* {
      const Host& host = static_cast<Factory*>(self)->host;
      *count = 0;
      for (size_t i = 0; i < hardware_count && capacity > 0; ++i) {
        if (host->HardwareDevice_Type(hardware[i]) != OrtHardwareDeviceType_CPU)
          continue;
        OrtStatus* status = host->GetEpApi()->CreateEpDevice(
            self, hardware[i], nullptr, nullptr, devices);
        *count = status == nullptr ? 1 : 0;
        return status;
      }
      return nullptr;
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const*, size_t,
                  const OrtSessionOptions* source, const OrtLogger* logger,
                  OrtEp** provider) noexcept {
      const Host& host = static_cast<Factory*>(self)->host;
      return host.Guard([&]() -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(SessionOptions options,
                              ReadOptions(host, source));
        *provider =
            new Provider(host, static_cast<Factory*>(self)->host_release,
                         logger, std::move(options));
        return absl::OkStatus();
      });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };

    // The host's own memory serves, and there are no streams.
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*,
                         const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept -> OrtStatus* {
      *allocator = nullptr;
      return nullptr;
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer =
        [](OrtEpFactory*,
           OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

  Host host;
  int host_release;
};

}  // namespace

OrtStatus* CreateProviderFactory(const OrtApiBase* base,
                                 OrtEpFactory** factories, size_t capacity,
                                 size_t* count) {
  const OrtApi* api = base->GetApi(kProviderApiVersion);
  if (api == nullptr) return RuntimeIsTooOld(*base, kProviderApiVersion);
  const Host host(*api);
  return host.Guard([&] {
    if (capacity == 0) return Invalid("there is no room for a factory");
    int release = 0;
    std::sscanf(base->GetVersionString(), "1.%d", &release);
    factories[0] = new Factory(host, release);
    *count = 1;
    return absl::OkStatus();
  });
}

void ReleaseProviderFactory(OrtEpFactory* factory) {
  delete static_cast<Factory*>(factory);
}

}  // namespace ortolan::plugin
