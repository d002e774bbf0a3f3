// The one allocator of tensors, arenas and packed weights.

#ifndef ORTOLAN_RUNTIME_BASE_MEMORY_H_
#define ORTOLAN_RUNTIME_BASE_MEMORY_H_

#include <atomic>
#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"

namespace ortolan {

inline constexpr size_t kAlignment = 64;

// Counts the bytes that a session holds, and refuses to go past a limit.
// Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit) : limit_(limit) {}
  virtual ~MemoryBudget() = default;

  virtual absl::Status Reserve(size_t bytes);
  void Release(size_t bytes) { used_ -= bytes; }
  size_t used() const { return used_; }
  size_t limit() const { return limit_; }

 private:
  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

// Charges this thread's allocations to `*budget` while it lives. `*budget` may
// be null for no limit, and must outlive the scope.
class MemoryScope {
 public:
  explicit MemoryScope(const std::shared_ptr<MemoryBudget>* budget);
  ~MemoryScope();
  MemoryScope(const MemoryScope&) = delete;
  MemoryScope& operator=(const MemoryScope&) = delete;

 private:
  const std::shared_ptr<MemoryBudget>* outer_;
};

// Refuses a size that neither this thread's budget nor the machine could hold.
absl::Status CheckFitsInMemory(size_t bytes);

// Uninitialised memory, aligned to kAlignment, or a ResourceExhausted error.
absl::StatusOr<std::shared_ptr<void>> AllocateBytes(size_t bytes);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_MEMORY_H_
