#include "abi/api/session_memory.h"

#include <cstdint>
#include <string>

#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

void RaiseTo(std::atomic<size_t>& maximum, size_t value) {
  size_t seen = maximum.load(std::memory_order_relaxed);
  while (seen < value && !maximum.compare_exchange_weak(seen, value)) {
  }
}

}  // namespace

absl::Status SessionMemory::Reserve(size_t bytes) {
  ABSL_RETURN_IF_ERROR(MemoryBudget::Reserve(bytes));
  ++allocations_;
  RaiseTo(largest_, bytes);
  RaiseTo(peak_, used());
  return absl::OkStatus();
}

StringMap SessionMemory::Statistics() const {
  const std::string in_use = std::to_string(used());
  // Each block comes from the system and goes back to it, so no arena grows or
  // shrinks.
  return {
      {"Limit", limit_ == SIZE_MAX ? "-1" : std::to_string(limit_)},
      {"InUse", in_use},
      {"TotalAllocated", in_use},
      {"MaxInUse", std::to_string(peak_)},
      {"NumAllocs", std::to_string(allocations_)},
      {"MaxAllocSize", std::to_string(largest_)},
      {"NumReserves", "0"},
      {"NumArenaExtensions", "0"},
      {"NumArenaShrinkages", "0"},
  };
}

}  // namespace ortolan::capi
