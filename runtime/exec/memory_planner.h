#ifndef ORTOLAN_RUNTIME_EXEC_MEMORY_PLANNER_H_
#define ORTOLAN_RUNTIME_EXEC_MEMORY_PLANNER_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace ortolan {

// A buffer is live from step `first` to step `last`, both included.
struct BufferLifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

// Places buffers, given in order of first use, so that no two that are live
// together overlap. Each takes the tightest gap. Offsets are 64-byte aligned.
//
// Where `shared` among threads, a large buffer takes over only the place of one
// of its own size, unless that would need much more memory. Each thread's part
// of it then lies where its part of the other did, in its own cache.
absl::StatusOr<ArenaLayout> PlanArena(absl::Span<const BufferLifetime> buffers,
                                      bool shared = false);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_MEMORY_PLANNER_H_
