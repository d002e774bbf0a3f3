#ifndef ORTOLAN_RUNTIME_IMPORT_BUILD_GRAPH_H_
#define ORTOLAN_RUNTIME_IMPORT_BUILD_GRAPH_H_

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/ir/graph.h"
#include "runtime/ir/model_spec.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

struct BuiltModel {
  // Its inputs are `inputs` and then `overridable_initializers`.
  Graph graph;
  std::vector<ValueSpec> inputs;
  std::vector<ValueSpec> overridable_initializers;
  // One for each overridable initializer.
  std::vector<Tensor> defaults;
  std::vector<ValueSpec> outputs;
  ModelMetadata metadata;
};

// Checks the model's structure and types, parses its operators and inlines its
// functions. Consumes the model, so that the graph alone holds the weights.
absl::StatusOr<BuiltModel> BuildGraph(ModelSpec model,
                                      const OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_BUILD_GRAPH_H_
