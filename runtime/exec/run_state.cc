#include "runtime/exec/run_state.h"

#include <ctime>

namespace ortolan {

absl::Status RunState::Poll() {
  constexpr int64_t kIntervalMs = 50;
  // The coarse clock is cheap enough to read at every step.
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now_ms = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (now_ms < next_poll_ms_) return absl::OkStatus();
  const bool first = next_poll_ms_ == 0;
  next_poll_ms_ = now_ms + kIntervalMs;
  return first ? absl::OkStatus() : options_.poll();
}

}  // namespace ortolan
