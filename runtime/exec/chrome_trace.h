#ifndef ORTOLAN_RUNTIME_EXEC_CHROME_TRACE_H_
#define ORTOLAN_RUNTIME_EXEC_CHROME_TRACE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "runtime/exec/run_options.h"

namespace ortolan {

// A profile in the Chrome trace format that ONNX Runtime writes. Events past
// the first million are dropped. Thread-safe.
class ChromeTrace {
 public:
  // The file will be `prefix`_DATE_TIME.json.
  explicit ChromeTrace(std::string prefix);

  // Nanoseconds on the clock of StepTiming.
  static int64_t Now();
  // When the trace began, in nanoseconds since the Unix epoch.
  int64_t start_time_ns() const { return start_time_ns_; }

  // Each of these records something that ends now.
  void AddSessionEvent(std::string_view name, int64_t start_ns);
  void AddRun(int64_t start_ns, absl::Span<const StepTiming> steps);

  // Writes a new file, and returns its path. Later calls return the same path,
  // and later events are dropped.
  absl::StatusOr<std::string> Finish();

 private:
  void Append(std::string_view event);

  const std::string prefix_;
  const int64_t start_time_ns_;
  const int64_t origin_ns_;

  absl::Mutex mutex_;
  std::string events_ ABSL_GUARDED_BY(mutex_);
  int count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string path_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_CHROME_TRACE_H_
