#include "runtime/passes/optimize.h"

#include "runtime/passes/fold_constants.h"
#include "runtime/passes/fold_into_conv.h"
#include "runtime/passes/fuse_activations.h"
#include "runtime/passes/fuse_dimensions.h"
#include "runtime/passes/fuse_layer_norm.h"
#include "runtime/passes/merge_duplicates.h"
#include "runtime/passes/scalarize_constants.h"
#include "runtime/passes/widen_halves.h"

namespace ortolan {
namespace {

absl::Status OptimizeGraph(Graph& graph, Backend& backend,
                           ConstantFolder& folder, Optimization level) {
  WidenHalves(graph);
  if (level != Optimization::kNone) {
    ABSL_RETURN_IF_ERROR(folder.Fold(graph, /*deferred=*/false));
    MergeDuplicates(graph);
    ScalarizeConstants(graph);
    FuseLayerNorm(graph);
    FuseActivations(graph);
    ABSL_RETURN_IF_ERROR(FoldIntoConv(graph));
    graph.Sort();
  }
  ABSL_RETURN_IF_ERROR(backend.Lower(graph, [&](Graph& lowered) {
    return folder.Fold(lowered, /*deferred=*/true);
  }));
  graph.Sort();
  if (level == Optimization::kFull) {
    FuseDimensions(graph);
    graph.Sort();
  }
  for (const Node* node : graph.nodes()) {
    for (const std::shared_ptr<Graph>& subgraph : node->subgraphs) {
      const absl::Status status =
          OptimizeGraph(*subgraph, backend, folder, level);
      if (!status.ok()) return WithContext(node->Label(), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Optimize(Graph& graph, const BackendChain& backends,
                      Optimization level) {
  ConstantFolder folder(backends);
  return OptimizeGraph(graph, backends.first(), folder, level);
}

}  // namespace ortolan
