#include "runtime/exec/memory_planner.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <utility>

#include "runtime/base/arithmetic.h"
#include "runtime/base/memory.h"

namespace ortolan {
namespace {

constexpr size_t kMaxArenaBytes = size_t{1} << 56;

// The gaps below `top_`, above which all is free.
class FreeSpace {
 public:
  size_t Take(size_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *fit;
    Remove(by_offset_.find(offset));
    if (size > bytes) Insert(offset + bytes, size - bytes);
    return offset;
  }

  void Give(size_t offset, size_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes);
        next != by_offset_.end()) {
      bytes += next->second;
      Remove(next);
    }
    if (auto previous = by_offset_.lower_bound(offset);
        previous != by_offset_.begin()) {
      --previous;
      if (previous->first + previous->second == offset) {
        offset = previous->first;
        bytes += previous->second;
        Remove(previous);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      Insert(offset, bytes);
    }
  }

  size_t top() const { return top_; }

 private:
  void Insert(size_t offset, size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void Remove(std::map<size_t, size_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t top_ = 0;
};

}  // namespace

absl::StatusOr<ArenaLayout> PlanArena(
    absl::Span<const BufferLifetime> buffers) {
  const auto padded = [&](size_t i) {
    return RoundUp(std::clamp<size_t>(buffers[i].bytes, 1, kMaxArenaBytes),
                   kAlignment);
  };
  ArenaLayout layout;
  layout.offsets.reserve(buffers.size());
  FreeSpace space;
  // (last use, buffer), soonest first.
  std::priority_queue<std::pair<int, size_t>,
                      std::vector<std::pair<int, size_t>>, std::greater<>>
      live;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (; !live.empty() && live.top().first < buffers[i].first; live.pop()) {
      space.Give(layout.offsets[live.top().second], padded(live.top().second));
    }
    layout.offsets.push_back(space.Take(padded(i)));
    live.emplace(buffers[i].last, i);
    layout.bytes = std::max(layout.bytes, space.top());
    if (layout.bytes >= kMaxArenaBytes)
      return absl::ResourceExhaustedError(
          "the run needs more memory than can be addressed");
  }
  return layout;
}

}  // namespace ortolan
