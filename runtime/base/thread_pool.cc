#include "runtime/base/thread_pool.h"

#include <immintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <new>

#include "absl/strings/numbers.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/cpu_count.h"
#include "runtime/base/float_mode.h"

namespace ortolan {
namespace {

// Long enough to bridge the gaps within a run and between back-to-back runs.
constexpr auto kSpinTime = std::chrono::microseconds(400);
constexpr int kSpinsPerClockRead = 64;
constexpr size_t kCacheLine = 64;

thread_local bool in_region = false;

// One call of ParallelFor. Lives on its caller's stack.
class Job {
 public:
  Job(int threads, int64_t tasks, absl::FunctionRef<void(int64_t, int)> body)
      : threads_(threads), tasks_(tasks), body_(body) {
    for (int i = 0; i < threads; ++i) cursors_[i].taken = 0;
  }

  // Runs this thread's own tasks, then any that others have not started.
  void Work(int thread) {
    SetFloatMode(float_mode_);
    try {
      for (int i = 0; i < threads_; ++i) {
        const int owner = (thread + i) % threads_;
        const IndexRange range = SplitEvenly(tasks_, threads_, owner);
        std::atomic_ref<int64_t> taken(cursors_[owner].taken);
        while (taken.load(std::memory_order_relaxed) < range.size()) {
          const int64_t index = taken.fetch_add(1, std::memory_order_relaxed);
          if (index < range.size()) body_(range.begin + index, thread);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // Trivial, so that only those in use are touched.
  struct alignas(kCacheLine) Cursor {
    int64_t taken;
  };

  const int threads_;
  const uint32_t float_mode_ = FloatMode();
  const int64_t tasks_;
  const absl::FunctionRef<void(int64_t, int)> body_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  Cursor cursors_[kMaxThreads];
};

// A thread with a mailbox. A caller reserves it, offers it a job, and later
// either takes the offer back or waits for the work that it has begun. So
// nobody ever waits for a thread to arrive.
class alignas(kCacheLine) Worker {
 public:
  // False if the worker serves another caller, or cannot be started.
  bool Offer(Job* job, int thread) {
    State expected = kIdle;
    if (!state_.compare_exchange_strong(expected, kReserved,
                                        std::memory_order_acquire))
      return false;
    if (!started_ && !Start()) {
      state_ = kIdle;
      return false;
    }
    job_ = job;
    thread_ = thread;
    state_ = kOffered;
    if (asleep_ != 0 && asleep_.exchange(0) != 0) Futex(FUTEX_WAKE_PRIVATE);
    return true;
  }

  // After this the worker no longer touches the job.
  void Dismiss() {
    State expected = kOffered;
    if (state_.load(std::memory_order_relaxed) == kOffered &&
        state_.compare_exchange_strong(expected, kIdle))
      return;
    constexpr int kSpinsBeforeYield = 4096;
    for (int spins = 0; state_.load(std::memory_order_acquire) != kFinished;
         ++spins) {
      spins < kSpinsBeforeYield ? _mm_pause()
                                : static_cast<void>(sched_yield());
    }
    state_.store(kIdle, std::memory_order_release);
  }

 private:
  enum State : uint32_t { kIdle, kReserved, kOffered, kWorking, kFinished };

  bool Start();

  [[noreturn]] void Serve() {
    in_region = true;
    for (;;) {
      if (!SpinForOffer()) {
        asleep_ = 1;
        if (state_ != kOffered) Futex(FUTEX_WAIT_PRIVATE);
        asleep_ = 0;
        continue;
      }
      State expected = kOffered;
      if (!state_.compare_exchange_strong(expected, kWorking)) continue;
      job_->Work(thread_);
      state_.store(kFinished, std::memory_order_release);
    }
  }

  bool SpinForOffer() const {
    std::chrono::steady_clock::time_point deadline;
    for (bool first = true;; first = false) {
      for (int i = 0; i < kSpinsPerClockRead; ++i) {
        if (state_.load(std::memory_order_relaxed) == kOffered) return true;
        _mm_pause();
      }
      const auto now = std::chrono::steady_clock::now();
      if (first) deadline = now + kSpinTime;
      if (now >= deadline) return false;
    }
  }

  // Waits while `asleep_` is 1, or wakes 1 thread.
  void Futex(int operation) {
    syscall(SYS_futex, &asleep_, operation, 1, nullptr, nullptr, 0);
  }

  std::atomic<State> state_ = kIdle;
  std::atomic<uint32_t> asleep_ = 0;
  Job* job_ = nullptr;
  int thread_ = 0;
  bool started_ = false;
};

constinit Worker workers[kMaxThreads - 1];

void ForgetWorkers() {
  for (Worker& worker : workers) new (&worker) Worker;
}

bool Worker::Start() {
  static const bool fork_safe =
      pthread_atfork(nullptr, nullptr, ForgetWorkers) == 0;
  if (!fork_safe) return false;
  // The program's signals belong on the program's threads.
  sigset_t blocked;
  sigset_t outer;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &outer);
  pthread_t thread;
  started_ =
      pthread_create(
          &thread, nullptr,
          [](void* self) -> void* { static_cast<Worker*>(self)->Serve(); },
          this) == 0;
  pthread_sigmask(SIG_SETMASK, &outer, nullptr);
  if (started_) {
    pthread_setname_np(thread, "ortolan");
    pthread_detach(thread);
  }
  return started_;
}

// Room for concurrent callers to have workers of their own.
int PoolSize() {
  static const int size = DefaultThreadCount();
  return size;
}

}  // namespace

int DefaultThreadCount() {
  const char* text = std::getenv("ORT_INTRA_OP_NUM_THREADS");
  int threads = 0;
  if (text == nullptr || !absl::SimpleAtoi(text, &threads) || threads < 1) {
    threads = std::min(CoresInMask(), CpuQuota().value_or(kMaxThreads));
  }
  return std::min(threads, kMaxThreads);
}

bool InParallelRegion() { return in_region; }

void ParallelFor(int threads, int64_t tasks,
                 absl::FunctionRef<void(int64_t, int)> body) {
  threads = static_cast<int>(std::min<int64_t>({threads, tasks, kMaxThreads}));
  if (threads <= 1 || in_region) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  Job job(threads, tasks, body);
  Worker* helpers[kMaxThreads];
  int count = 0;
  const int candidates = std::max(threads, PoolSize()) - 1;
  for (int i = 0; i < candidates && count + 1 < threads; ++i) {
    if (workers[i].Offer(&job, count + 1)) helpers[count++] = &workers[i];
  }
  in_region = true;
  job.Work(0);
  in_region = false;
  for (int i = 0; i < count; ++i) helpers[i]->Dismiss();
  job.RethrowFailure();
}

}  // namespace ortolan
