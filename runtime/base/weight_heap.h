// Where large blocks come from while a session is created.
//
// Touching fresh pages is most of the cost of loading. Here they are huge
// pages, and each packed weight takes over the pages that the one before it has
// freed.

#ifndef ORTOLAN_RUNTIME_BASE_WEIGHT_HEAP_H_
#define ORTOLAN_RUNTIME_BASE_WEIGHT_HEAP_H_

#include <cstddef>
#include <memory>

namespace ortolan {

class WeightHeap;

// Serves this thread's large allocations while it lives. At its end the pages
// that are not in use go back to the system. An inner scope does nothing.
class WeightScope {
 public:
  WeightScope();
  ~WeightScope();
  WeightScope(const WeightScope&) = delete;
  WeightScope& operator=(const WeightScope&) = delete;

 private:
  std::shared_ptr<WeightHeap> heap_;
};

// Null outside a scope, and for a block that the ordinary heap suits better.
std::shared_ptr<void> AllocateWeight(size_t bytes);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_WEIGHT_HEAP_H_
