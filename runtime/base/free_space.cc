#include "runtime/base/free_space.h"

namespace ortolan {

std::optional<size_t> FreeSpace::Take(size_t bytes) {
  const auto fit = by_size_.lower_bound({bytes, 0});
  if (fit == by_size_.end()) return std::nullopt;
  const auto [size, start] = *fit;
  Remove(by_start_.find(start));
  if (size > bytes) Insert(start + bytes, size - bytes);
  return start;
}

void FreeSpace::Give(size_t start, size_t bytes) {
  if (const auto next = by_start_.find(start + bytes);
      next != by_start_.end()) {
    bytes += next->second;
    Remove(next);
  }
  if (auto previous = by_start_.lower_bound(start);
      previous != by_start_.begin()) {
    --previous;
    if (previous->first + previous->second == start) {
      start = previous->first;
      bytes += previous->second;
      Remove(previous);
    }
  }
  Insert(start, bytes);
}

void FreeSpace::Insert(size_t start, size_t bytes) {
  by_start_.emplace(start, bytes);
  by_size_.emplace(bytes, start);
}

void FreeSpace::Remove(std::map<size_t, size_t>::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  by_start_.erase(gap);
}

}  // namespace ortolan
