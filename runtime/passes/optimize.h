// The order in which a graph is rewritten between import and execution.

#ifndef ORTOLAN_RUNTIME_PASSES_OPTIMIZE_H_
#define ORTOLAN_RUNTIME_PASSES_OPTIMIZE_H_

#include "absl/status/status.h"
#include "runtime/exec/backend_chain.h"
#include "runtime/ir/graph.h"
#include "runtime/passes/optimization.h"

namespace ortolan {

// Rewrites the graph and its subgraphs. Even kNone widens 16-bit floats.
absl::Status Optimize(Graph& graph, const BackendChain& backends,
                      Optimization level);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_OPTIMIZE_H_
