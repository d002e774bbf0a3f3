#include "abi/plugin/partition.h"

#include <algorithm>
#include <cstddef>

namespace ortolan {

std::vector<std::vector<int>> Partition(absl::Span<const PartitionNode> nodes) {
  // A node's stage is the most times that a path to it leaves the supported
  // nodes. No path can then leave a stage's group and come back to it.
  std::vector<size_t> stages(nodes.size());
  std::vector<std::vector<int>> groups;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const int producer : nodes[i].producers) {
      stages[i] =
          std::max(stages[i], stages[producer] + (nodes[producer].supported &&
                                                  !nodes[i].supported));
    }
    if (!nodes[i].supported) continue;
    groups.resize(std::max(groups.size(), stages[i] + 1));
    groups[stages[i]].push_back(static_cast<int>(i));
  }
  return groups;
}

}  // namespace ortolan
