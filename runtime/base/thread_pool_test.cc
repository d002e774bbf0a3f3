#include "runtime/base/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/base/float_mode.h"

namespace ortolan {
namespace {

// Returns only if `threads` different threads take part, and runs `body` on
// each.
void OnEveryThread(int threads, absl::FunctionRef<void()> body) {
  std::atomic<int> arrived = 0;
  ParallelFor(threads, threads, [&](int64_t, int) {
    body();
    for (++arrived; arrived < threads;) std::this_thread::yield();
  });
}

TEST(ThreadPoolTest, RunsEachTaskOnceWithAThreadIndexOfItsOwn) {
  for (int threads : {1, 2, 3, 16}) {
    for (int tasks : {0, 1, 2, 17, 1000}) {
      std::vector<int> runs(tasks);
      std::vector<std::atomic<int>> inside(threads);
      ParallelFor(threads, tasks, [&](int64_t task, int thread) {
        runs[task] += ++inside.at(thread);
        --inside[thread];
      });
      EXPECT_THAT(runs, testing::Each(1));
    }
  }
}

TEST(ThreadPoolTest, ServesNestedAndConcurrentCalls) {
  std::atomic<int> total = 0;
  std::vector<std::jthread> callers;
  for (int i = 0; i < 6; ++i) {
    callers.emplace_back([&] {
      for (int round = 0; round < 200; ++round)
        ParallelFor(3, 5, [&](int64_t, int) {
          ParallelFor(3, 2, [&](int64_t, int) { ++total; });
        });
    });
  }
  callers.clear();
  EXPECT_EQ(total, 6 * 200 * 5 * 2);
}

TEST(ThreadPoolTest, RethrowsOnTheCallerAndGoesOn) {
  EXPECT_THROW(
      ParallelFor(4, 8, [](int64_t, int) { throw std::runtime_error("no"); }),
      std::runtime_error);
  EXPECT_FALSE(InParallelRegion());
  OnEveryThread(4, [] { EXPECT_TRUE(InParallelRegion()); });
}

TEST(ThreadPoolTest, WorkersFollowTheCallersFloatMode) {
  volatile float tiny = 1e-40f;
  {
    const ScopedDenormalsAsZero flush(true);
    OnEveryThread(3, [&] { EXPECT_EQ(tiny * 1e10f, 0); });
  }
  OnEveryThread(3, [&] { EXPECT_GT(tiny * 1e10f, 0); });
}

TEST(ThreadPoolTest, HasAllItsThreadsInAForkedChild) {
  OnEveryThread(3, [] {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    OnEveryThread(3, [] {});
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPoolTest, TheEnvironmentOverridesTheDefaultSize) {
  setenv("ORT_INTRA_OP_NUM_THREADS", "13", 1);
  EXPECT_EQ(DefaultThreadCount(), 13);
  unsetenv("ORT_INTRA_OP_NUM_THREADS");
}

}  // namespace
}  // namespace ortolan
