#ifndef ORTOLAN_ABI_PLUGIN_PARTITION_H_
#define ORTOLAN_ABI_PLUGIN_PARTITION_H_

#include <vector>

#include "absl/types/span.h"

namespace ortolan {

struct PartitionNode {
  bool supported = false;
  // The positions of the nodes whose outputs it reads, all before its own.
  std::vector<int> producers;
};

// Groups the supported nodes so that fusing each group into one node leaves no
// cycle. Returns their positions, in order.
std::vector<std::vector<int>> Partition(absl::Span<const PartitionNode> nodes);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_PLUGIN_PARTITION_H_
