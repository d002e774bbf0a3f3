#ifndef ORTOLAN_RUNTIME_IMPORT_NODE_ORDER_H_
#define ORTOLAN_RUNTIME_IMPORT_NODE_ORDER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

// The graph's nodes, each after those whose outputs it or its subgraphs read.
// Refuses a cycle.
absl::StatusOr<std::vector<const NodeSpec*>> OrderNodes(const GraphSpec& graph);

// The node's inputs, and the outer names that its subgraphs read.
std::vector<std::string_view> NamesRead(const NodeSpec& node);

// The graphs in the node's attributes.
std::vector<const GraphSpec*> SubgraphsOf(const NodeSpec& node);

// The node's name, or failing that its first output's.
const std::string& NameOf(const NodeSpec& node);
// As Node::Label.
std::string LabelOf(const NodeSpec& node);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_NODE_ORDER_H_
