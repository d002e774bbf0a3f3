#include "runtime/base/memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/weight_heap.h"

namespace ortolan {
namespace {

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
// The sanitizer must see the true ends of each block.
std::shared_ptr<void> AllocateBlock(size_t bytes) {
  void* block = nullptr;
  if (posix_memalign(&block, kAlignment, std::max<size_t>(bytes, 1)) != 0)
    return nullptr;
  return {block, std::free};
}
#else
// Aligns by hand, since malloc is several times faster than aligned_alloc.
std::shared_ptr<void> AllocateBlock(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  if (std::shared_ptr<void> weight = AllocateWeight(bytes)) return weight;
  auto* block = static_cast<char*>(std::malloc(bytes + kAlignment));
  if (block == nullptr) return nullptr;
  const auto aligned = [block](size_t alignment) {
    return block + -reinterpret_cast<uintptr_t>(block) % alignment;
  };
  if (bytes >= 2 * kHugePage)
    madvise(aligned(kHugePage),
            (block + bytes - aligned(kHugePage)) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
  return {aligned(kAlignment), [block](void*) { std::free(block); }};
}
#endif

absl::Status OverLimit(size_t bytes, size_t used, size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot allocate ", bytes, " bytes: the session holds ",
                   used, " and its memory limit is ", limit));
}

absl::Status OutOfMemory(size_t bytes) {
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot allocate ", bytes, " bytes: out of memory"));
}

}  // namespace

absl::Status MemoryBudget::Reserve(size_t bytes) {
  size_t used = used_;
  do {
    if (bytes > limit_ - used) {
      return OverLimit(bytes, used, limit_);
    }
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return absl::OkStatus();
}

MemoryScope::MemoryScope(const std::shared_ptr<MemoryBudget>* budget)
    : outer_(std::exchange(current_budget, budget)) {}

MemoryScope::~MemoryScope() { current_budget = outer_; }

absl::Status CheckFitsInMemory(size_t bytes) {
  static const size_t machine = [] {
    struct sysinfo info = {};
    return sysinfo(&info) == 0
               ? (info.totalram + info.totalswap) * info.mem_unit
               : SIZE_MAX;
  }();
  const MemoryBudget* budget =
      current_budget != nullptr ? current_budget->get() : nullptr;
  if (budget != nullptr && bytes > budget->limit())
    return OverLimit(bytes, budget->used(), budget->limit());
  return bytes > machine ? OutOfMemory(bytes) : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> AllocateBytes(size_t bytes) {
  std::shared_ptr<MemoryBudget> budget =
      current_budget != nullptr ? *current_budget : nullptr;
  if (budget != nullptr) {
    if (absl::Status status = budget->Reserve(bytes); !status.ok())
      return status;
  }
  std::shared_ptr<void> block =
      bytes < PTRDIFF_MAX ? AllocateBlock(bytes) : nullptr;
  if (block == nullptr) {
    if (budget != nullptr) budget->Release(bytes);
    return OutOfMemory(bytes);
  }
  if (budget == nullptr) return block;
  return std::shared_ptr<void>(
      block.get(), [block, bytes, budget](void*) { budget->Release(bytes); });
}

}  // namespace ortolan
