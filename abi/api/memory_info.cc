#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kNvidia = 0x10DE;
constexpr uint32_t kMicrosoft = 0x1414;
constexpr uint32_t kQualcomm = 0x5143;
constexpr uint32_t kIntel = 0x8086;

// Clients describe the memory of other devices without ever using it.
struct NamedMemory {
  std::string_view name;
  OrtMemoryInfoDeviceType device_type = OrtMemoryInfoDeviceType_GPU;
  uint32_t vendor_id = 0;
  OrtDeviceMemoryType device_memory_type = OrtDeviceMemoryType_DEFAULT;
};
constexpr NamedMemory kNamedMemories[] = {
    {"Cpu", OrtMemoryInfoDeviceType_CPU},
    {"CpuAligned4K", OrtMemoryInfoDeviceType_CPU},
    {"Cuda", OrtMemoryInfoDeviceType_GPU, kNvidia},
    {"CudaPinned", OrtMemoryInfoDeviceType_GPU, kNvidia,
     OrtDeviceMemoryType_HOST_ACCESSIBLE},
    {"DML", OrtMemoryInfoDeviceType_GPU, kMicrosoft},
    {"Hip", OrtMemoryInfoDeviceType_GPU, kAmd},
    {"HipPinned", OrtMemoryInfoDeviceType_GPU, kAmd,
     OrtDeviceMemoryType_HOST_ACCESSIBLE},
    {"OpenVINO_GPU", OrtMemoryInfoDeviceType_GPU, kIntel},
    {"OpenVINO_RT_NPU", OrtMemoryInfoDeviceType_NPU, kIntel},
    {"QnnHtpShared", OrtMemoryInfoDeviceType_CPU, kQualcomm,
     OrtDeviceMemoryType_HOST_ACCESSIBLE},
    {"WebGPU_Buf"},
    {"WebGPU_Buffer"},
    {"WebNN_Ten"},
    {"WebNN_Tensor"},
};

absl::Status CheckAllocatorType(int32_t type) {
  return CheckEnum("the allocator type", type, OrtInvalidAllocator,
                   OrtReadOnlyAllocator);
}

absl::Status CreateMemoryInfo(std::string_view name, int32_t allocator_type,
                              int id, int32_t memory_type,
                              OrtMemoryInfo*& out) {
  ABSL_RETURN_IF_ERROR(CheckAllocatorType(allocator_type));
  ABSL_RETURN_IF_ERROR(CheckEnum("the memory type", memory_type,
                                 OrtMemTypeCPUInput, OrtMemTypeDefault));
  const NamedMemory* known =
      std::ranges::find(kNamedMemories, name, &NamedMemory::name);
  if (known == std::end(kNamedMemories)) {
    return Invalid("no device has memory named \"", name,
                   "\"; use CreateMemoryInfo_V2");
  }
  out = new OrtMemoryInfo{
      .name = std::string(name),
      .allocator_type = static_cast<OrtAllocatorType>(allocator_type),
      .memory_type = static_cast<OrtMemType>(memory_type),
      .device_type = known->device_type,
      .device_memory_type = known->device_memory_type,
      .vendor_id = known->vendor_id,
      .device_id = name == "Cpu" ? 0 : id,
  };
  return absl::OkStatus();
}

absl::Status CreateCpuMemoryInfo(int32_t allocator_type, int32_t memory_type,
                                 OrtMemoryInfo*& out) {
  return CreateMemoryInfo("Cpu", allocator_type, 0, memory_type, out);
}

absl::Status CreateMemoryInfo_V2(std::string_view name, int32_t device_type,
                                 uint32_t vendor_id, int32_t device_id,
                                 int32_t device_memory_type,
                                 size_t /*alignment*/, int32_t allocator_type,
                                 OrtMemoryInfo*& out) {
  ABSL_RETURN_IF_ERROR(CheckAllocatorType(allocator_type));
  ABSL_RETURN_IF_ERROR(CheckEnum("the device type", device_type,
                                 OrtMemoryInfoDeviceType_CPU,
                                 OrtMemoryInfoDeviceType_NPU));
  const bool is_default = device_memory_type == OrtDeviceMemoryType_DEFAULT;
  if (!is_default &&
      device_memory_type != OrtDeviceMemoryType_HOST_ACCESSIBLE) {
    return Invalid("there is no device memory type ", device_memory_type);
  }
  out = new OrtMemoryInfo{
      .name = std::string(name),
      .allocator_type = static_cast<OrtAllocatorType>(allocator_type),
      .memory_type = is_default ? OrtMemTypeDefault : OrtMemTypeCPU,
      .device_type = static_cast<OrtMemoryInfoDeviceType>(device_type),
      .device_memory_type =
          static_cast<OrtDeviceMemoryType>(device_memory_type),
      .vendor_id = vendor_id,
      .device_id = device_id,
  };
  return absl::OkStatus();
}

void CompareMemoryInfo(const OrtMemoryInfo& a, const OrtMemoryInfo& b,
                       int& out) {
  out = a == b ? 0 : -1;
}

}  // namespace

void FillMemoryInfoSlots(ApiTable& api) {
  using Info = const OrtMemoryInfo&;
  ORTOLAN_SLOT(api, CreateMemoryInfo);
  ORTOLAN_SLOT(api, CreateCpuMemoryInfo);
  ORTOLAN_SLOT(api, CreateMemoryInfo_V2);
  ORTOLAN_SLOT(api, CompareMemoryInfo);
  ORTOLAN_RELEASE_SLOT(api, MemoryInfo);
  ORTOLAN_SLOT_AS(api, MemoryInfoGetName,
                  [](Info info, const char*& out) { out = info.name.c_str(); });
  ORTOLAN_SLOT_AS(api, MemoryInfoGetId,
                  [](Info info, int& out) { out = info.device_id; });
  ORTOLAN_SLOT_AS(api, MemoryInfoGetMemType,
                  [](Info info, OrtMemType& out) { out = info.memory_type; });
  ORTOLAN_SLOT_AS(api, MemoryInfoGetType, [](Info info, OrtAllocatorType& out) {
    out = info.allocator_type;
  });
  ORTOLAN_SLOT_AS(
      api, MemoryInfoGetDeviceType,
      [](Info info, OrtMemoryInfoDeviceType& out) { out = info.device_type; });
  ORTOLAN_SLOT_AS(api, MemoryInfoGetDeviceMemType,
                  [](Info info) { return info.device_memory_type; });
  ORTOLAN_SLOT_AS(api, MemoryInfoGetVendorId,
                  [](Info info) { return info.vendor_id; });
}

}  // namespace ortolan::capi
