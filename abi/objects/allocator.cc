#include "abi/objects/allocator.h"

#include <array>
#include <cstdlib>
#include <utility>

#include "abi/objects/key_value_pairs.h"
#include "absl/base/no_destructor.h"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

void* AllocateAligned(OrtAllocator*, size_t size) {
  void* memory = nullptr;
  return size > 0 && posix_memalign(&memory, kAlignment, size) == 0 ? memory
                                                                    : nullptr;
}

void WriteTerminated(std::string_view text, char* out) {
  out[text.copy(out, text.size())] = '\0';
}

}  // namespace

const OrtMemoryInfo& CpuMemoryInfo(OrtAllocatorType allocator_type,
                                   OrtMemType memory_type) {
  constexpr int kAllocatorTypes =
      OrtReadOnlyAllocator - OrtInvalidAllocator + 1;
  constexpr int kMemoryTypes = OrtMemTypeDefault - OrtMemTypeCPUInput + 1;
  static const absl::NoDestructor infos([] {
    std::array<std::array<OrtMemoryInfo, kMemoryTypes>, kAllocatorTypes> all;
    for (int a = 0; a < kAllocatorTypes; ++a) {
      for (int m = 0; m < kMemoryTypes; ++m) {
        all[a][m].allocator_type =
            static_cast<OrtAllocatorType>(a + OrtInvalidAllocator);
        all[a][m].memory_type = static_cast<OrtMemType>(m + OrtMemTypeCPUInput);
      }
    }
    return all;
  }());
  return (*infos)[allocator_type - OrtInvalidAllocator]
                 [memory_type - OrtMemTypeCPUInput];
}

OrtAllocator& DefaultAllocator() {
  static constinit OrtAllocator allocator = {
      .version = ORT_API_VERSION,
      .Alloc = AllocateAligned,
      .Free = [](OrtAllocator*, void* memory) { std::free(memory); },
      .Info = [](const OrtAllocator*) { return &CpuMemoryInfo(); },
      .Reserve = AllocateAligned,
      .GetStats = [](const OrtAllocator*,
                     OrtKeyValuePairs** out) noexcept -> OrtStatus* {
        *out = new (std::nothrow) OrtKeyValuePairs;
        return nullptr;
      },
      .AllocOnStream =
          [](OrtAllocator* self, size_t size, OrtSyncStream*) {
            return AllocateAligned(self, size);
          },
  };
  return allocator;
}

absl::Status CheckHostMemory(const OrtMemoryInfo& info) {
  if (info.device_type == OrtMemoryInfoDeviceType_CPU ||
      info.device_memory_type == OrtDeviceMemoryType_HOST_ACCESSIBLE) {
    return absl::OkStatus();
  }
  return Unsupported("memory \"", info.name,
                     "\" is on another device, and Ortolan uses only the CPU");
}

absl::StatusOr<Allocated<void>> AllocateWith(OrtAllocator& allocator,
                                             size_t bytes) {
  if (allocator.Alloc == nullptr || allocator.Free == nullptr) {
    return Invalid("the allocator lacks Alloc or Free");
  }
  Allocated<void> memory(
      bytes > 0 ? allocator.Alloc(&allocator, bytes) : nullptr, {&allocator});
  if (bytes > 0 && memory == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
  return memory;
}

absl::Status CopyString(std::string_view text, OrtAllocator& allocator,
                        char*& out) {
  ABSL_ASSIGN_OR_RETURN(Allocated<void> memory,
                        AllocateWith(allocator, text.size() + 1));
  out = static_cast<char*>(memory.release());
  WriteTerminated(text, out);
  return absl::OkStatus();
}

absl::Status CopyStringToBuffer(std::string_view text, char* buffer,
                                size_t& size) {
  const size_t capacity = std::exchange(size, text.size() + 1);
  if (buffer == nullptr) return absl::OkStatus();
  if (capacity < size)
    return Invalid("the buffer has ", capacity, " bytes, but ", size,
                   " are needed");
  WriteTerminated(text, buffer);
  return absl::OkStatus();
}

}  // namespace ortolan::capi
