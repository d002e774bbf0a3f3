#ifndef ORTOLAN_RUNTIME_IMPORT_NODE_PARSER_H_
#define ORTOLAN_RUNTIME_IMPORT_NODE_PARSER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/import/operator_resolver.h"
#include "runtime/import/scope.h"
#include "runtime/import/scope_builder.h"

namespace ortolan {

// Calls the operator's parse function, adds what it makes to the scope's graph,
// and returns the node's outputs. `output_types` are those that the signature
// decides.
absl::StatusOr<std::vector<ValueId>> ParseNode(
    const NodeSpec& node, const ResolvedOperator& resolved,
    std::vector<ValueId> inputs, std::vector<ValueType> output_types,
    ScopeBuilder& builder, Scope& scope);

// Whether the types are equal but for one being optional.
bool Compatible(ValueType a, ValueType b);

// Makes `values` the graph's outputs, if they have the declared types.
absl::Status AddOutputs(const GraphSpec& spec,
                        const std::vector<ValueId>& values, Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_NODE_PARSER_H_
