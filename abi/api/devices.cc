#include "abi/api/devices.h"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "abi/api/arguments.h"
#include "abi/api/environment.h"
#include "abi/api/session.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/session_options.h"
#include "abi/objects/slot.h"
#include "absl/strings/strip.h"
#include "runtime/base/status.h"

// The CPU provider suits the CPU, so there are never any details.
struct OrtDeviceEpIncompatibilityDetails {};

namespace ortolan::capi {
namespace {

OrtEpDevice* NewCpuDevice() {
  auto* device = new OrtEpDevice;
  device->metadata.Set("version", kVersionString);
  // Processor makers go by their PCI vendor ids.
  if (__builtin_cpu_is("intel")) {
    device->hardware.vendor = "Intel";
    device->hardware.vendor_id = 0x8086;
  } else if (__builtin_cpu_is("amd")) {
    device->hardware.vendor = "AMD";
    device->hardware.vendor_id = 0x1022;
  }
  return device;
}

absl::Status GetAvailableProviders(char**& out, int& count) {
  count = 1;
  return CopyStrings({kCpuProvider}, DefaultAllocator(), out);
}

void ReleaseAvailableProviders(char** providers, int count) {
  OrtAllocator& allocator = DefaultAllocator();
  for (int i = 0; providers != nullptr && i < count; ++i)
    allocator.Free(&allocator, providers[i]);
  allocator.Free(&allocator, providers);
}

void GetEpDevices(const OrtEnv&, const OrtEpDevice* const*& out,
                  size_t& count) {
  static const OrtEpDevice* const device = &CpuDevice();
  out = &device;
  count = 1;
}

absl::Status GetHardwareDevices(const OrtEnv&, const OrtHardwareDevice*& first,
                                size_t capacity) {
  if (capacity < 1) return Invalid("the array has no room for the 1 device");
  first = &CpuDevice().hardware;
  return absl::OkStatus();
}

absl::Status CheckDevices(const OrtEpDevice* const* devices, size_t count) {
  if (count == 0) return Invalid("at least one device is needed");
  return CheckPointers("devices", devices, count);
}

absl::Status SessionOptionsAppendExecutionProvider(OrtSessionOptions&,
                                                   std::string_view name,
                                                   const char* const*,
                                                   const char* const*, size_t) {
  constexpr std::string_view kOtherProviders[] = {
      "AZURE",    "Azure",  "CoreML",   "DML",           "Dml",
      "JS",       "Js",     "MIGraphX", "NvTensorRTRTX", "NvTensorRtRtx",
      "OpenVINO", "QNN",    "SNPE",     "VitisAI",       "WEBNN",
      "WebGPU",   "WebGpu", "WebNN",    "XNNPACK",       "Xnnpack",
  };
  const std::string_view provider =
      absl::StripSuffix(name, "ExecutionProvider");
  if (provider == "CPU") return absl::OkStatus();
  if (std::ranges::count(kOtherProviders, provider) == 0)
    return Invalid("there is no provider \"", name, "\"");
  return Unsupported(
      "SessionOptionsAppendExecutionProvider: Ortolan has only the CPU "
      "provider, not \"",
      name, "\"");
}

absl::Status SessionOptionsAppendExecutionProvider_V2(
    OrtSessionOptions& options, OrtEnv&, const OrtEpDevice* const* devices,
    size_t count, const char* const*, const char* const*, size_t) {
  ABSL_RETURN_IF_ERROR(CheckDevices(devices, count));
  options.device = devices[0];
  return absl::OkStatus();
}

// Every policy ends at the CPU.
void SessionOptionsSetEpSelectionPolicy(OrtSessionOptions& options,
                                        int32_t /*policy*/) {
  options.device = &CpuDevice();
  options.select_device = nullptr;
}

void SessionOptionsSetEpSelectionPolicyDelegate(OrtSessionOptions& options,
                                                EpSelectionDelegate delegate,
                                                void* state) {
  options.device = &CpuDevice();
  options.select_device = delegate;
  options.select_device_state = state;
}

absl::Status GetHardwareDeviceEpIncompatibilityDetails(
    const OrtEnv&, std::string_view provider, const OrtHardwareDevice&,
    OrtDeviceEpIncompatibilityDetails*& out) {
  if (provider != kCpuProvider)
    return Invalid("there is no provider \"", provider, "\"");
  out = new OrtDeviceEpIncompatibilityDetails;
  return absl::OkStatus();
}

absl::Status GetModelCompatibilityForEpDevices(
    const OrtEpDevice* const* devices, size_t count,
    std::string_view /*compatibility*/, OrtCompiledModelCompatibility& out) {
  out = OrtCompiledModelCompatibility_EP_NOT_APPLICABLE;
  return CheckDevices(devices, count);
}

template <typename T>
absl::Status FillArray(const T** array, size_t size, size_t expected,
                       const T* entry) {
  if (size != expected)
    return Invalid("the array has ", size, " entries, but must have ",
                   expected);
  ABSL_RETURN_IF_ERROR(CheckArray("results", array, size));
  std::fill_n(array, size, entry);
  return absl::OkStatus();
}

absl::Status SessionGetMemoryInfoForInputs(const OrtSession& session,
                                           const OrtMemoryInfo** out,
                                           size_t size) {
  return FillArray(out, size, session.model->inputs().size(), &CpuMemoryInfo());
}

absl::Status SessionGetMemoryInfoForOutputs(const OrtSession& session,
                                            const OrtMemoryInfo** out,
                                            size_t size) {
  return FillArray(out, size, session.model->outputs().size(),
                   &CpuMemoryInfo());
}

absl::Status SessionGetEpDeviceForInputs(const OrtSession& session,
                                         const OrtEpDevice** out, size_t size) {
  return FillArray(out, size, session.model->inputs().size(), session.device);
}

absl::Status SessionGetEpDeviceForOutputs(const OrtSession& session,
                                          const OrtEpDevice** out,
                                          size_t size) {
  return FillArray(out, size, session.model->outputs().size(), session.device);
}

absl::Status SetEpDynamicOptions(OrtSession&, const char* const* keys,
                                 const char* const* values, size_t count) {
  if (count == 0) return Invalid("no options were given");
  ABSL_RETURN_IF_ERROR(CheckPointers("keys", keys, count));
  return CheckPointers("values", values, count);
}

void FillDeviceAccessors(ApiTable& api) {
  using Hardware = const OrtHardwareDevice&;
  ORTOLAN_SLOT_AS(api, HardwareDevice_Type,
                  [](Hardware) { return OrtHardwareDeviceType_CPU; });
  ORTOLAN_SLOT_AS(api, HardwareDevice_VendorId,
                  [](Hardware device) { return device.vendor_id; });
  ORTOLAN_SLOT_AS(api, HardwareDevice_Vendor,
                  [](Hardware device) { return device.vendor.c_str(); });
  ORTOLAN_SLOT_AS(api, HardwareDevice_DeviceId, [](Hardware) { return 0U; });
  ORTOLAN_SLOT_AS(api, HardwareDevice_Metadata,
                  [](Hardware device) { return &device.metadata; });

  using Device = const OrtEpDevice&;
  ORTOLAN_SLOT_AS(api, EpDevice_EpName, [](Device) { return kCpuProvider; });
  ORTOLAN_SLOT_AS(api, EpDevice_EpVendor, [](Device) { return "Ortolan"; });
  ORTOLAN_SLOT_AS(api, EpDevice_EpMetadata,
                  [](Device device) { return &device.metadata; });
  ORTOLAN_SLOT_AS(api, EpDevice_EpOptions,
                  [](Device device) { return &device.options; });
  ORTOLAN_SLOT_AS(api, EpDevice_Device,
                  [](Device device) { return &device.hardware; });
  ORTOLAN_SLOT_AS(
      api, EpDevice_MemoryInfo,
      [](Device, int32_t) -> const OrtMemoryInfo* { return nullptr; });

  using Details = const OrtDeviceEpIncompatibilityDetails&;
  ORTOLAN_SLOT_AS(api, DeviceEpIncompatibilityDetails_GetReasonsBitmask,
                  [](Details, uint32_t& out) { out = 0; });
  ORTOLAN_SLOT_AS(api, DeviceEpIncompatibilityDetails_GetNotes,
                  [](Details, const char*& out) { out = nullptr; });
  ORTOLAN_SLOT_AS(api, DeviceEpIncompatibilityDetails_GetErrorCode,
                  [](Details, int32_t& out) { out = 0; });
  ORTOLAN_RELEASE_SLOT(api, DeviceEpIncompatibilityDetails);
}

}  // namespace

const OrtEpDevice& CpuDevice() {
  static const OrtEpDevice* const device = NewCpuDevice();
  return *device;
}

void FillDeviceSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, GetAvailableProviders);
  ORTOLAN_SLOT(api, ReleaseAvailableProviders);
  ORTOLAN_SLOT(api, GetEpDevices);
  ORTOLAN_SLOT_AS(api, GetNumHardwareDevices,
                  [](const OrtEnv&, size_t& count) { count = 1; });
  ORTOLAN_SLOT(api, GetHardwareDevices);
  ORTOLAN_SLOT(api, GetHardwareDeviceEpIncompatibilityDetails);
  ORTOLAN_SLOT(api, GetModelCompatibilityForEpDevices);
  ORTOLAN_SLOT(api, SessionOptionsAppendExecutionProvider);
  ORTOLAN_SLOT(api, SessionOptionsAppendExecutionProvider_V2);
  ORTOLAN_SLOT(api, SessionOptionsSetEpSelectionPolicy);
  ORTOLAN_SLOT(api, SessionOptionsSetEpSelectionPolicyDelegate);
  ORTOLAN_SLOT(api, SessionGetMemoryInfoForInputs);
  ORTOLAN_SLOT(api, SessionGetMemoryInfoForOutputs);
  ORTOLAN_SLOT(api, SessionGetEpDeviceForInputs);
  ORTOLAN_SLOT(api, SessionGetEpDeviceForOutputs);
  ORTOLAN_SLOT(api, SetEpDynamicOptions);
  ORTOLAN_IGNORED_SLOT(api, SessionReleaseCapturedGraph);
  FillDeviceAccessors(api);
}

}  // namespace ortolan::capi
