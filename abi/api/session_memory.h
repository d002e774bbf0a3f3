#ifndef ORTOLAN_ABI_API_SESSION_MEMORY_H_
#define ORTOLAN_ABI_API_SESSION_MEMORY_H_

#include <atomic>
#include <cstddef>

#include "abi/objects/key_value_pairs.h"
#include "absl/status/status.h"
#include "runtime/base/memory.h"

namespace ortolan::capi {

// A session's budget, which also keeps the statistics of an arena allocator.
class SessionMemory : public MemoryBudget {
 public:
  explicit SessionMemory(size_t limit) : MemoryBudget(limit), limit_(limit) {}

  absl::Status Reserve(size_t bytes) override;
  // Under ONNX Runtime's names.
  StringMap Statistics() const;

 private:
  const size_t limit_;
  std::atomic<size_t> allocations_ = 0;
  std::atomic<size_t> largest_ = 0;
  std::atomic<size_t> peak_ = 0;
};

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_SESSION_MEMORY_H_
