// The names in view while a graph is built.

#ifndef ORTOLAN_RUNTIME_IMPORT_SCOPE_H_
#define ORTOLAN_RUNTIME_IMPORT_SCOPE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/ir/graph.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

// The outer values that the subgraphs of one node read.
class Captures {
 public:
  explicit Captures(Graph& outer) : outer_(outer) {}

  // Adds a subgraph whose own inputs are complete.
  void AddSubgraph(std::shared_ptr<Graph> subgraph);
  // How the newest subgraph sees an outer value. Constants are shared with it,
  // so that it can fold and pack them.
  ValueId Capture(ValueId outer_value);

  const std::vector<std::shared_ptr<Graph>>& subgraphs() const {
    return subgraphs_;
  }
  const std::vector<ValueId>& values() const { return values_; }

 private:
  Graph& outer_;
  std::vector<std::shared_ptr<Graph>> subgraphs_;
  std::vector<ValueId> values_;
  absl::flat_hash_map<ValueId, ValueId> inner_values_;
};

// One graph or function body. Borrows the names that it is given.
struct Scope {
  absl::Status Define(std::string_view name, ValueId value);
  absl::StatusOr<ValueId> Find(std::string_view name);

  Graph& graph;
  const Opsets& opsets;
  // What attribute references resolve to.
  const Attributes& arguments;
  // Put before the names of nodes.
  std::string prefix;
  int depth = 0;
  // For a subgraph.
  Scope* outer = nullptr;
  Captures* captures = nullptr;

  absl::flat_hash_map<std::string_view, ValueId> values;
  absl::flat_hash_map<std::string_view, const ValueSpec*> declarations;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SCOPE_H_
