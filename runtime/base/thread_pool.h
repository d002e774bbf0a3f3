// The process-wide thread pool. Workers start on first use, spin briefly after
// a job and then sleep. They start afresh in a forked child.

#ifndef ORTOLAN_RUNTIME_BASE_THREAD_POOL_H_
#define ORTOLAN_RUNTIME_BASE_THREAD_POOL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace ortolan {

inline constexpr int kMaxThreads = 256;

// ORT_INTRA_OP_NUM_THREADS if it is set, otherwise the physical cores that the
// CPU mask and the container's quota allow.
int DefaultThreadCount();

// Calls `body(task, thread)` for each task in [0, tasks), on the caller and on
// up to `threads - 1` idle workers, and returns when all are done.
//
// Thread k starts on the k-th run of consecutive tasks, so that data split the
// same way twice stays in one cache, and then helps the others. `thread` is
// below `threads` and unique among concurrent calls of `body`: use it to pick
// scratch memory, never to decide a result. Workers take the caller's
// floating-point mode. An exception is rethrown on the caller. Nested calls run
// inline. Any number of threads may call this at once.
void ParallelFor(int threads, int64_t tasks,
                 absl::FunctionRef<void(int64_t task, int thread)> body);

// Whether this thread is inside the body of a ParallelFor.
bool InParallelRegion();

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_THREAD_POOL_H_
