#include "runtime/exec/memory_planner.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <utility>

#include "runtime/base/arithmetic.h"
#include "runtime/base/free_space.h"
#include "runtime/base/memory.h"

namespace ortolan {

absl::StatusOr<ArenaLayout> PlanArena(
    absl::Span<const BufferLifetime> buffers) {
  constexpr size_t kAddressSpace = size_t{1} << 56;
  const auto padded = [&](size_t i) {
    return RoundUp(std::clamp<size_t>(buffers[i].bytes, 1, kAddressSpace),
                   kAlignment);
  };
  ArenaLayout layout;
  layout.offsets.reserve(buffers.size());
  FreeSpace space;
  space.Give(0, kAddressSpace);
  // (last use, buffer), soonest first.
  std::priority_queue<std::pair<int, size_t>,
                      std::vector<std::pair<int, size_t>>, std::greater<>>
      live;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (; !live.empty() && live.top().first < buffers[i].first; live.pop()) {
      space.Give(layout.offsets[live.top().second], padded(live.top().second));
    }
    const std::optional<size_t> offset = space.Take(padded(i));
    if (!offset)
      return absl::ResourceExhaustedError(
          "the run needs more memory than can be addressed");
    layout.offsets.push_back(*offset);
    layout.bytes = std::max<size_t>(layout.bytes, *offset + padded(i));
    live.emplace(buffers[i].last, i);
  }
  return layout;
}

}  // namespace ortolan
