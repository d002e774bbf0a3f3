#ifndef ORTOLAN_RUNTIME_BASE_FREE_SPACE_H_
#define ORTOLAN_RUNTIME_BASE_FREE_SPACE_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace ortolan {

// The unused stretches of some range of addresses. Neighbours merge.
class FreeSpace {
 public:
  // The start of the tightest gap that has room.
  std::optional<size_t> Take(size_t bytes);
  void Give(size_t start, size_t bytes);

  // Sizes by start.
  const std::map<size_t, size_t>& gaps() const { return by_start_; }

 private:
  void Insert(size_t start, size_t bytes);
  void Remove(std::map<size_t, size_t>::iterator gap);

  std::map<size_t, size_t> by_start_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_FREE_SPACE_H_
