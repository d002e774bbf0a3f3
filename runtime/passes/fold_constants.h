#ifndef ORTOLAN_RUNTIME_PASSES_FOLD_CONSTANTS_H_
#define ORTOLAN_RUNTIME_PASSES_FOLD_CONSTANTS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/exec/backend_chain.h"
#include "runtime/ir/graph.h"

namespace ortolan {

// Replaces nodes whose inputs are all constant by their results. A node that
// would fail, or pass the limit, is left to the run, which may never reach it.
class ConstantFolder {
 public:
  // How many more bytes a model's results may take than the inputs they come
  // from.
  static constexpr int64_t kMaxGrowth = int64_t{1} << 30;
  // The same for one node. Widening conversions are exempt from both.
  static constexpr int64_t kMaxNodeGrowth = int64_t{1} << 27;

  explicit ConstantFolder(const BackendChain& backends) : backends_(backends) {}

  // Leaves the graph sorted. `deferred` includes the nodes with that trait.
  absl::Status Fold(Graph& graph, bool deferred);

 private:
  absl::Status FoldNode(Graph& graph, const Node& node);

  const BackendChain& backends_;
  int64_t growth_ = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_FOLD_CONSTANTS_H_
