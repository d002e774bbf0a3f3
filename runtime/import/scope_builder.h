// Walks graphs and function bodies, and adds their nodes to a Graph.

#ifndef ORTOLAN_RUNTIME_IMPORT_SCOPE_BUILDER_H_
#define ORTOLAN_RUNTIME_IMPORT_SCOPE_BUILDER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/import/operator_resolver.h"
#include "runtime/import/scope.h"

namespace ortolan {

class ScopeBuilder {
 public:
  explicit ScopeBuilder(OperatorResolver& resolver) : resolver_(resolver) {}

  // Adds the graph's nodes to `scope`, which has its inputs, and the
  // initializers that are not inputs. Returns the values of its outputs.
  absl::StatusOr<std::vector<ValueId>> BuildBody(const GraphSpec& body,
                                                 Scope& scope);

  // Adds one node, whose attributes hold no references, and returns one value
  // for each of its outputs at least.
  absl::StatusOr<std::vector<ValueId>> BuildNode(NodeSpec node,
                                                 std::vector<ValueId> inputs,
                                                 const Opsets& opsets,
                                                 Scope& scope);

 private:
  absl::Status BuildNamedNode(const NodeSpec& node, Scope& scope);
  absl::StatusOr<std::vector<ValueId>> Inline(
      const FunctionSpec& function, const NodeSpec& call,
      const std::vector<ValueId>& inputs, Scope& scope);

  OperatorResolver& resolver_;
  int64_t node_count_ = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SCOPE_BUILDER_H_
