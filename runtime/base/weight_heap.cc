#include "runtime/base/weight_heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/base/arithmetic.h"
#include "runtime/base/free_space.h"
#include "runtime/base/memory.h"

namespace ortolan {
namespace {

constexpr size_t kPage = 4 << 10;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kLeastBlock = 32 << 10;
constexpr size_t kMostBlock = size_t{1} << 40;
constexpr size_t kLeastMapping = 16 << 20;
constexpr size_t kMostSpare = 512 << 20;

thread_local WeightHeap* current_heap = nullptr;

// Applies to the whole pages within the range.
void Advise(size_t start, size_t bytes, int advice) {
  const size_t first = RoundUp(start, kPage);
  const size_t end = (start + bytes) / kPage * kPage;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, advice);
}

}  // namespace

// Lives as long as any of its blocks.
class WeightHeap : public std::enable_shared_from_this<WeightHeap> {
 public:
  ~WeightHeap() {
    for (const auto& [start, bytes] : mappings_) munmap(start, bytes);
  }

  std::shared_ptr<void> Allocate(size_t bytes) {
    // A small model should not hold a whole huge page.
    if (bytes < kLeastBlock || bytes > kMostBlock ||
        (requested_ += bytes) < kHugePage)
      return nullptr;
    bytes = RoundUp(bytes, kAlignment);
    const std::optional<size_t> start = Take(bytes);
    if (!start) return nullptr;
    return {reinterpret_cast<void*>(*start),
            [heap = shared_from_this(), bytes](void* block) {
              heap->Free(reinterpret_cast<size_t>(block), bytes);
            }};
  }

  void Seal() {
    const std::lock_guard lock(mutex_);
    for (const auto& [start, bytes] : free_.gaps()) {
      // Otherwise the kernel would fill the gap again to make a huge page.
      Advise(start, bytes, MADV_NOHUGEPAGE);
      Advise(start, bytes, MADV_DONTNEED);
    }
    sealed_ = true;
  }

 private:
  std::optional<size_t> Take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (const std::optional<size_t> start = free_.Take(bytes)) return start;
    const size_t size = RoundUp(
        bytes + std::clamp(requested_, kLeastMapping, kMostSpare), kHugePage);
    void* mapping = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return std::nullopt;
    mappings_.emplace_back(mapping, size + kHugePage);
    madvise(mapping, size + kHugePage, MADV_HUGEPAGE);
    free_.Give(RoundUp(reinterpret_cast<size_t>(mapping), kHugePage), size);
    return free_.Take(bytes);
  }

  void Free(size_t start, size_t bytes) {
    // Once sealed it takes no lock, which a fork could have left held.
    if (!sealed_) {
      const std::lock_guard lock(mutex_);
      if (!sealed_) return free_.Give(start, bytes);
    }
    Advise(start, bytes, MADV_DONTNEED);
  }

  std::mutex mutex_;
  std::atomic<bool> sealed_ = false;
  size_t requested_ = 0;
  FreeSpace free_;
  std::vector<std::pair<void*, size_t>> mappings_;
};

WeightScope::WeightScope() {
  if (current_heap != nullptr) return;
  heap_ = std::make_shared<WeightHeap>();
  current_heap = heap_.get();
}

WeightScope::~WeightScope() {
  if (heap_ == nullptr) return;
  current_heap = nullptr;
  heap_->Seal();
}

std::shared_ptr<void> AllocateWeight(size_t bytes) {
  return current_heap != nullptr ? current_heap->Allocate(bytes) : nullptr;
}

}  // namespace ortolan
