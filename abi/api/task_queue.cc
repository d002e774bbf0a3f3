#include "abi/api/task_queue.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace ortolan::capi {
namespace {

// The queue that this thread works for.
thread_local const void* current_queue = nullptr;

}  // namespace

struct TaskQueue::State {
  void Drain(std::unique_lock<std::mutex>& lock) {
    while (!tasks.empty()) {
      absl::AnyInvocable<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
  }

  std::mutex mutex;
  std::condition_variable thread_ended;
  std::deque<absl::AnyInvocable<void()>> tasks;
  int threads = 0;
};

TaskQueue::TaskQueue() : state_(std::make_shared<State>()) {}

TaskQueue::~TaskQueue() {
  std::unique_lock lock(state_->mutex);
  const int own_threads = current_queue == state_.get() ? 1 : 0;
  if (own_threads > 0) state_->Drain(lock);
  state_->thread_ended.wait(lock,
                            [&] { return state_->threads == own_threads; });
}

void TaskQueue::Add(absl::AnyInvocable<void()> task, int max_threads) {
  const std::lock_guard lock(state_->mutex);
  if (state_->threads < max_threads) {
    std::thread([state = state_] {
      current_queue = state.get();
      std::unique_lock worker_lock(state->mutex);
      state->Drain(worker_lock);
      --state->threads;
      state->thread_ended.notify_all();
    }).detach();
    ++state_->threads;
  }
  state_->tasks.push_back(std::move(task));
}

}  // namespace ortolan::capi
