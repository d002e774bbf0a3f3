#include "runtime/exec/chrome_trace.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "nlohmann/json.hpp"
#include "runtime/base/fork_guard.h"

namespace ortolan {
namespace {

constexpr int kMaxEvents = 1'000'000;

std::string Event(std::string_view category, std::string_view name,
                  int64_t start_ns, int64_t duration_ns,
                  nlohmann::json arguments) {
  const nlohmann::json event = {
      {"cat", category},
      {"name", name},
      {"ph", "X"},
      {"pid", getpid()},
      {"tid", syscall(SYS_gettid)},
      {"ts", start_ns / 1000},
      {"dur", duration_ns / 1000},
      {"args", std::move(arguments)},
  };
  // A model's names need not be valid UTF-8.
  return event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Two traces may begin in the same millisecond.
absl::StatusOr<std::string> WriteNewFile(const std::string& stem,
                                         std::string_view text) {
  for (int attempt = 0;; ++attempt) {
    const std::string path = attempt == 0
                                 ? stem + ".json"
                                 : absl::StrCat(stem, "_", attempt, ".json");
    if (std::FILE* file = std::fopen(path.c_str(), "wxe")) {
      const bool written =
          std::fwrite(text.data(), 1, text.size(), file) == text.size();
      if (std::fclose(file) == 0 && written) return path;
    } else if (errno == EEXIST) {
      continue;
    }
    return absl::ErrnoToStatus(
        errno, absl::StrCat("cannot write the profile \"", path, "\""));
  }
}

}  // namespace

ChromeTrace::ChromeTrace(std::string prefix)
    : prefix_(std::move(prefix)),
      start_time_ns_(absl::GetCurrentTimeNanos()),
      origin_ns_(Now()) {}

int64_t ChromeTrace::Now() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

void ChromeTrace::AddSessionEvent(std::string_view name, int64_t start_ns) {
  Append(Event("Session", name, start_ns - origin_ns_, Now() - start_ns,
               nlohmann::json::object()));
}

void ChromeTrace::AddRun(int64_t start_ns, absl::Span<const StepTiming> steps) {
  AddSessionEvent("model_run", start_ns);
  for (const StepTiming& step : steps) {
    Append(Event("Node", step.node + "_kernel_time", step.start_ns - origin_ns_,
                 step.duration_ns,
                 {{"op_name", step.op_type},
                  {"provider", "CPUExecutionProvider"},
                  {"backend", step.backend}}));
  }
}

void ChromeTrace::Append(std::string_view event) {
  const ForkGuard fork_guard;
  const absl::MutexLock lock(mutex_);
  if (count_ == kMaxEvents || !path_.empty()) return;
  absl::StrAppend(&events_, count_++ > 0 ? ",\n" : "", event);
}

absl::StatusOr<std::string> ChromeTrace::Finish() {
  const ForkGuard fork_guard;
  const absl::MutexLock lock(mutex_);
  if (!path_.empty()) return path_;
  const absl::Time start = absl::FromUnixNanos(start_time_ns_);
  const std::string stem = absl::StrCat(
      prefix_,
      absl::FormatTime("_%Y-%m-%d_%H-%M-%S_", start, absl::LocalTimeZone()),
      absl::Dec(absl::ToUnixMillis(start) % 1000, absl::kZeroPad3));
  absl::StatusOr<std::string> path =
      WriteNewFile(stem, absl::StrCat("[\n", events_, "\n]\n"));
  if (path.ok()) {
    path_ = *path;
    std::string().swap(events_);
  }
  return path;
}

}  // namespace ortolan
