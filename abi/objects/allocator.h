#ifndef ORTOLAN_ABI_OBJECTS_ALLOCATOR_H_
#define ORTOLAN_ABI_OBJECTS_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"

struct OrtMemoryInfo {
  std::string name = "Cpu";
  OrtAllocatorType allocator_type = OrtDeviceAllocator;
  OrtMemType memory_type = OrtMemTypeDefault;
  OrtMemoryInfoDeviceType device_type = OrtMemoryInfoDeviceType_CPU;
  OrtDeviceMemoryType device_memory_type = OrtDeviceMemoryType_DEFAULT;
  uint32_t vendor_id = 0;
  int device_id = 0;

  friend bool operator==(const OrtMemoryInfo&, const OrtMemoryInfo&) = default;
};

namespace ortolan::capi {

// These live for ever.
const OrtMemoryInfo& CpuMemoryInfo(
    OrtAllocatorType allocator_type = OrtDeviceAllocator,
    OrtMemType memory_type = OrtMemTypeDefault);
// Aligns to kAlignment. ReleaseAllocator leaves it alone, so it serves wherever
// the API hands out an allocator.
OrtAllocator& DefaultAllocator();

// Refuses the memory of other devices.
absl::Status CheckHostMemory(const OrtMemoryInfo& info);

// Memory from a client's allocator, which gets it back unless it is released to
// the client.
class ReturnToAllocator {
 public:
  ReturnToAllocator(
      OrtAllocator* allocator)  // NOLINT(google-explicit-constructor)
      : allocator_(allocator), free_(allocator->Free) {}
  void operator()(void* memory) const { free_(allocator_, memory); }

 private:
  OrtAllocator* allocator_;
  // Kept apart, so that memory from our own allocators may outlive them.
  void (*free_)(OrtAllocator*, void*);
};
template <typename T>
using Allocated = std::unique_ptr<T, ReturnToAllocator>;

// Null for zero bytes.
absl::StatusOr<Allocated<void>> AllocateWith(OrtAllocator& allocator,
                                             size_t bytes);

// A terminated copy, which the client frees through `allocator`.
absl::Status CopyString(std::string_view text, OrtAllocator& allocator,
                        char*& out);

// Copies `text` and a terminator into a buffer of `size` bytes, and sets `size`
// to their length. A null buffer asks only for that length.
absl::Status CopyStringToBuffer(std::string_view text, char* buffer,
                                size_t& size);

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_OBJECTS_ALLOCATOR_H_
