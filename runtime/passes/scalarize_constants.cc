#include "runtime/passes/scalarize_constants.h"

#include "runtime/ops/elementwise.h"
#include "runtime/passes/shape_facts.h"

namespace ortolan {

void ScalarizeConstants(Graph& graph) {
  ShapeFacts facts(graph);
  for (Node* node : graph.nodes()) {
    if (node->As<BinaryOp>() == nullptr) continue;
    for (int side = 0; side < 2; ++side) {
      const Tensor* tensor = graph.constant(node->input(side));
      if (tensor == nullptr || tensor->size() != 1 || tensor->rank() == 0 ||
          std::ssize(facts.Of(node->input(1 - side)).dims) < tensor->rank())
        continue;
      graph.SetInput(node, side, graph.AddConstant(tensor->Reshaped({})));
    }
  }
}

}  // namespace ortolan
