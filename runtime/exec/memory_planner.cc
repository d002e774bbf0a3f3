#include "runtime/exec/memory_planner.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/free_space.h"
#include "runtime/base/memory.h"

namespace ortolan {

namespace {

constexpr size_t kAddressSpace = size_t{1} << 56;
// One thread does the work on a buffer smaller than this.
constexpr size_t kLeastSharedBytes = 16 << 10;

// A place of at least `least_reserved` bytes is kept for buffers of its size.
absl::StatusOr<ArenaLayout> Place(absl::Span<const BufferLifetime> buffers,
                                  size_t least_reserved) {
  const auto padded = [&](size_t i) {
    return RoundUp(std::clamp<size_t>(buffers[i].bytes, 1, kAddressSpace),
                   kAlignment);
  };
  ArenaLayout layout;
  layout.offsets.reserve(buffers.size());
  FreeSpace space;
  space.Give(0, kAddressSpace);
  absl::flat_hash_map<size_t, std::vector<size_t>> reserved;
  // (last use, buffer), soonest first.
  std::priority_queue<std::pair<int, size_t>,
                      std::vector<std::pair<int, size_t>>, std::greater<>>
      live;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (; !live.empty() && live.top().first < buffers[i].first; live.pop()) {
      const size_t dead = live.top().second;
      if (padded(dead) >= least_reserved) {
        reserved[padded(dead)].push_back(layout.offsets[dead]);
      } else {
        space.Give(layout.offsets[dead], padded(dead));
      }
    }
    std::optional<size_t> offset;
    if (const auto same = reserved.find(padded(i));
        same != reserved.end() && !same->second.empty()) {
      offset = same->second.back();
      same->second.pop_back();
    } else {
      offset = space.Take(padded(i));
    }
    if (!offset)
      return absl::ResourceExhaustedError(
          "the run needs more memory than can be addressed");
    layout.offsets.push_back(*offset);
    layout.bytes = std::max<size_t>(layout.bytes, *offset + padded(i));
    live.emplace(buffers[i].last, i);
  }
  return layout;
}

}  // namespace

absl::StatusOr<ArenaLayout> PlanArena(absl::Span<const BufferLifetime> buffers,
                                      bool shared) {
  constexpr size_t kMostExtraBytes = 32 << 20;
  absl::StatusOr<ArenaLayout> tight = Place(buffers, SIZE_MAX);
  if (!shared || !tight.ok() || tight->bytes < 4 * kLeastSharedBytes)
    return tight;
  absl::StatusOr<ArenaLayout> apart = Place(buffers, kLeastSharedBytes);
  return apart.ok() && apart->bytes <= tight->bytes + kMostExtraBytes ? apart
                                                                      : tight;
}

}  // namespace ortolan
