#include "runtime/base/memory.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"

namespace ortolan {
namespace {

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

// malloc is several times faster than aligned_alloc, but the sanitizer must see
// the true end of a block.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
void* AllocateBlock(size_t bytes) {
  void* block = nullptr;
  return posix_memalign(&block, kAlignment, std::max<size_t>(bytes, 1)) == 0
             ? block
             : nullptr;
}
#else
void* AllocateBlock(size_t bytes) { return std::malloc(bytes + kAlignment); }
#endif

}  // namespace

absl::Status MemoryBudget::Reserve(size_t bytes) {
  size_t used = used_;
  do {
    if (bytes > limit_ - used) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot allocate ", bytes, " bytes: the session holds ",
                       used, " and its memory limit is ", limit_));
    }
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return absl::OkStatus();
}

MemoryScope::MemoryScope(const std::shared_ptr<MemoryBudget>* budget)
    : outer_(std::exchange(current_budget, budget)) {}

MemoryScope::~MemoryScope() { current_budget = outer_; }

absl::StatusOr<std::shared_ptr<void>> AllocateBytes(size_t bytes) {
  std::shared_ptr<MemoryBudget> budget =
      current_budget != nullptr ? *current_budget : nullptr;
  if (budget != nullptr) {
    if (absl::Status status = budget->Reserve(bytes); !status.ok())
      return status;
  }
  void* block = bytes < PTRDIFF_MAX ? AllocateBlock(bytes) : nullptr;
  if (block == nullptr) {
    if (budget != nullptr) budget->Release(bytes);
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", bytes, " bytes: out of memory"));
  }
  const size_t padding = -reinterpret_cast<uintptr_t>(block) % kAlignment;
  return std::shared_ptr<void>(
      static_cast<char*>(block) + padding,
      [block, bytes, budget = std::move(budget)](void*) {
        std::free(block);
        if (budget != nullptr) budget->Release(bytes);
      });
}

}  // namespace ortolan
