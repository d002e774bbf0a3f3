#include "runtime/exec/arena.h"

#include <algorithm>
#include <utility>

#include "runtime/base/memory.h"
#include "runtime/base/status.h"

namespace ortolan {

absl::Status Arena::Reserve(size_t bytes) {
  needed_by_run_ = std::max(needed_by_run_, bytes);
  if (bytes <= capacity_) return absl::OkStatus();
  // Room to spare once it has had to grow, as a decoder's does at every token.
  const size_t roomy = capacity_ == 0 ? bytes : bytes + bytes / 4;
  Free();
  absl::StatusOr<std::shared_ptr<void>> memory = AllocateBytes(roomy);
  const size_t capacity = memory.ok() ? roomy : bytes;
  if (!memory.ok() && roomy > bytes) memory = AllocateBytes(bytes);
  ABSL_ASSIGN_OR_RETURN(memory_, std::move(memory));
  capacity_ = capacity;
  return absl::OkStatus();
}

void Arena::EndRun() {
  constexpr size_t kAlwaysKept = 8 << 20;
  constexpr int kPatience = 16;
  const bool oversized =
      capacity_ > kAlwaysKept + 4 * std::exchange(needed_by_run_, 0);
  oversized_runs_ = oversized ? oversized_runs_ + 1 : 0;
  if (oversized_runs_ == kPatience) Free();
}

void Arena::Free() {
  memory_.reset();
  capacity_ = 0;
}

}  // namespace ortolan
