#ifndef ORTOLAN_ABI_API_TASK_QUEUE_H_
#define ORTOLAN_ABI_API_TASK_QUEUE_H_

#include <memory>

#include "absl/functional/any_invocable.h"

namespace ortolan::capi {

// Runs tasks in the background, in order of arrival. Threads exist only while
// there is work. Thread-safe.
class TaskQueue {
 public:
  TaskQueue();
  // Finishes all tasks first. A task may itself destroy the queue, as its last
  // use of what the queue belongs to.
  ~TaskQueue();

  // Starts another thread unless `max_threads` are at work. `task` must not
  // throw.
  void Add(absl::AnyInvocable<void()> task, int max_threads);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_TASK_QUEUE_H_
