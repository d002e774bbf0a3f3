#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "abi/api/arguments.h"
#include "abi/api/devices.h"
#include "abi/api/environment.h"
#include "abi/api/session.h"
#include "abi/api/session_memory.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/key_value_pairs.h"
#include "abi/objects/slot.h"
#include "runtime/base/status.h"

// Ortolan plans its own arenas, so there is nothing to keep.
struct OrtArenaCfg {};

namespace ortolan::capi {
namespace {

// Allocates as the default allocator does, and reports on a session's memory.
struct SessionAllocator : OrtAllocator {
  explicit SessionAllocator(std::shared_ptr<const SessionMemory> session_memory)
      : OrtAllocator(DefaultAllocator()), memory(std::move(session_memory)) {
    Info = Describe;
    ORTOLAN_SLOT_AS(*this, GetStats, Report);
  }

  static const OrtMemoryInfo* Describe(const OrtAllocator*) {
    return &CpuMemoryInfo();
  }
  static void Report(const OrtAllocator& self, OrtKeyValuePairs*& out) {
    out = new OrtKeyValuePairs(
        static_cast<const SessionAllocator&>(self).memory->Statistics());
  }

  std::shared_ptr<const SessionMemory> memory;
};

bool IsPlainCpu(const OrtMemoryInfo& info) {
  return info.device_type == OrtMemoryInfoDeviceType_CPU &&
         info.device_memory_type == OrtDeviceMemoryType_DEFAULT;
}

absl::Status CheckPlainCpu(const OrtMemoryInfo& info) {
  if (!IsPlainCpu(info))
    return Invalid("there is no allocator for the memory \"", info.name, "\"");
  return absl::OkStatus();
}

absl::Status CreateAllocator(const OrtSession& session,
                             const OrtMemoryInfo& info, OrtAllocator*& out) {
  ABSL_RETURN_IF_ERROR(CheckPlainCpu(info));
  out = new SessionAllocator(session.memory);
  return absl::OkStatus();
}

void ReleaseAllocator(OrtAllocator& allocator) {
  if (allocator.Info == SessionAllocator::Describe)
    delete static_cast<SessionAllocator*>(&allocator);
}

absl::Status AllocatorAlloc(OrtAllocator& allocator, size_t size, void*& out) {
  ABSL_ASSIGN_OR_RETURN(Allocated<void> memory, AllocateWith(allocator, size));
  out = memory.release();
  return absl::OkStatus();
}

absl::Status AllocatorFree(OrtAllocator& allocator, void* memory) {
  if (allocator.Free == nullptr) return Invalid("the allocator lacks Free");
  allocator.Free(&allocator, memory);
  return absl::OkStatus();
}

absl::Status AllocatorGetInfo(const OrtAllocator& allocator,
                              const OrtMemoryInfo*& out) {
  out = allocator.Info != nullptr ? allocator.Info(&allocator) : nullptr;
  return out == nullptr ? Invalid("the allocator gives no memory info")
                        : absl::OkStatus();
}

absl::Status AllocatorGetStats(const OrtAllocator& allocator,
                               OrtKeyValuePairs*& out) {
  constexpr uint32_t kFirstVersionWithStats = 23;
  if (allocator.version >= kFirstVersionWithStats &&
      allocator.GetStats != nullptr) {
    return ConsumeOrtStatus(allocator.GetStats(&allocator, &out));
  }
  out = new OrtKeyValuePairs;
  return absl::OkStatus();
}

absl::Status CreateArenaCfg(size_t, int extend_strategy, int, int,
                            OrtArenaCfg*& out) {
  ABSL_RETURN_IF_ERROR(
      CheckEnum("the arena's extend strategy", extend_strategy, -1, 1));
  out = new OrtArenaCfg;
  return absl::OkStatus();
}

absl::Status CreateArenaCfgV2(const char* const* keys, const size_t* values,
                              size_t count, OrtArenaCfg*& out) {
  constexpr std::string_view kKeys[] = {
      "max_mem",
      "arena_extend_strategy",
      "initial_chunk_size_bytes",
      "max_dead_bytes_per_chunk",
      "initial_growth_chunk_size_bytes",
      "max_power_of_two_extend_bytes",
      "use_cuda_mempool",
      "cuda_mempool_release_threshold",
      "cuda_mempool_bytes_to_keep_on_shrink",
  };
  ABSL_RETURN_IF_ERROR(CheckPointers("keys", keys, count));
  ABSL_RETURN_IF_ERROR(CheckArray("values", values, count));
  for (const std::string_view key : absl::MakeSpan(keys, count)) {
    if (std::ranges::count(kKeys, key) == 0)
      return Invalid("an arena has no setting \"", key, "\"");
  }
  out = new OrtArenaCfg;
  return absl::OkStatus();
}

void Share(OrtEnv& env, OrtAllocator* allocator) {
  const absl::MutexLock lock(env.mutex);
  env.settings.shared_allocator = allocator;
}

absl::Status RegisterAllocator(OrtEnv& env, OrtAllocator& allocator) {
  const OrtMemoryInfo* info = nullptr;
  ABSL_RETURN_IF_ERROR(AllocatorGetInfo(allocator, info));
  ABSL_RETURN_IF_ERROR(CheckPlainCpu(*info));
  if (info->allocator_type == OrtArenaAllocator) {
    return Invalid(
        "register a client's allocator as OrtDeviceAllocator, even if it has "
        "an arena");
  }
  Share(env, &allocator);
  return absl::OkStatus();
}

absl::Status CreateAndRegisterAllocator(OrtEnv& env, const OrtMemoryInfo& info,
                                        const OrtArenaCfg*) {
  ABSL_RETURN_IF_ERROR(CheckPlainCpu(info));
  Share(env, &DefaultAllocator());
  return absl::OkStatus();
}

absl::Status CreateAndRegisterAllocatorV2(
    OrtEnv& env, std::string_view provider, const OrtMemoryInfo& info,
    const OrtArenaCfg* arena, const char* const*, const char* const*, size_t) {
  if (provider != kCpuProvider)
    return Invalid("the provider \"", provider, "\" has no allocator here");
  return CreateAndRegisterAllocator(env, info, arena);
}

absl::Status UnregisterAllocator(OrtEnv& env, const OrtMemoryInfo& info) {
  if (!IsPlainCpu(info) || env.CurrentSettings().shared_allocator == nullptr) {
    return Invalid("no allocator is registered for the memory \"", info.name,
                   "\"");
  }
  Share(env, nullptr);
  return absl::OkStatus();
}

void GetSharedAllocator(OrtEnv& env, const OrtMemoryInfo& info,
                        OrtAllocator*& out) {
  OrtAllocator* registered = env.CurrentSettings().shared_allocator;
  out = !IsPlainCpu(info)       ? nullptr
        : registered != nullptr ? registered
                                : &DefaultAllocator();
}

absl::Status NoDeviceMemory() {
  return Invalid("the CPU device has no memory of its own to share");
}

}  // namespace

void FillAllocatorSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, GetAllocatorWithDefaultOptions,
                  [](OrtAllocator*& out) { out = &DefaultAllocator(); });
  ORTOLAN_SLOT(api, CreateAllocator);
  ORTOLAN_SLOT(api, ReleaseAllocator);
  ORTOLAN_SLOT(api, AllocatorAlloc);
  ORTOLAN_SLOT(api, AllocatorFree);
  ORTOLAN_SLOT(api, AllocatorGetInfo);
  ORTOLAN_SLOT(api, AllocatorGetStats);
  ORTOLAN_SLOT(api, CreateArenaCfg);
  ORTOLAN_SLOT(api, CreateArenaCfgV2);
  ORTOLAN_RELEASE_SLOT(api, ArenaCfg);
  ORTOLAN_SLOT(api, RegisterAllocator);
  ORTOLAN_SLOT(api, CreateAndRegisterAllocator);
  ORTOLAN_SLOT(api, CreateAndRegisterAllocatorV2);
  ORTOLAN_SLOT(api, UnregisterAllocator);
  ORTOLAN_SLOT(api, GetSharedAllocator);
  ORTOLAN_SLOT_AS(
      api, CreateSharedAllocator,
      [](OrtEnv&, const OrtEpDevice&, int32_t, int32_t, const OrtKeyValuePairs*,
         OrtAllocator**) { return NoDeviceMemory(); });
  ORTOLAN_SLOT_AS(
      api, ReleaseSharedAllocator,
      [](OrtEnv&, const OrtEpDevice&, int32_t) { return NoDeviceMemory(); });
}

}  // namespace ortolan::capi
