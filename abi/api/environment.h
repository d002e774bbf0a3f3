#ifndef ORTOLAN_ABI_API_ENVIRONMENT_H_
#define ORTOLAN_ABI_API_ENVIRONMENT_H_

#include <optional>

#include "abi/objects/logger.h"
#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "onnxruntime_c_api.h"

struct OrtThreadingOptions {
  int threads = 0;
  bool denormals_as_zero = false;
};

// There is one environment, which is never destroyed, so that clients may
// release objects in any order.
struct OrtEnv {
  struct Settings {
    OrtLogger logger;
    // For the sessions that disable their own threads.
    std::optional<OrtThreadingOptions> global_threads;
    // What the client registered for CPU memory.
    OrtAllocator* shared_allocator = nullptr;
  };

  mutable absl::Mutex mutex;
  // Whoever takes the first reference chooses the settings.
  int references ABSL_GUARDED_BY(mutex) = 0;
  Settings settings ABSL_GUARDED_BY(mutex);

  Settings CurrentSettings() const {
    const absl::MutexLock lock(mutex);
    return settings;
  }
};

#endif  // ORTOLAN_ABI_API_ENVIRONMENT_H_
