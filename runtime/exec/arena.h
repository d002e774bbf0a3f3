#ifndef ORTOLAN_RUNTIME_EXEC_ARENA_H_
#define ORTOLAN_RUNTIME_EXEC_ARENA_H_

#include <cstddef>
#include <memory>

#include "absl/status/status.h"

namespace ortolan {

// The block that holds a run's intermediate tensors. It grows on demand, and is
// given back once several runs in a row have needed far less.
class Arena {
 public:
  // Does not keep the contents.
  absl::Status Reserve(size_t bytes);
  void EndRun();
  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

 private:
  void Free();

  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
  size_t needed_by_run_ = 0;
  int oversized_runs_ = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_ARENA_H_
