#include "runtime/import/node_order.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runtime/base/status.h"

namespace ortolan {

std::vector<std::string_view> NamesRead(const NodeSpec& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const GraphSpec* graph : SubgraphsOf(node)) {
    absl::flat_hash_set<std::string_view> seen;
    for (const ValueSpec& input : graph->inputs) seen.insert(input.name);
    for (const NamedTensor& initializer : graph->initializers)
      seen.insert(initializer.name);
    for (const NodeSpec& inner : graph->nodes)
      seen.insert(inner.outputs.begin(), inner.outputs.end());
    const auto note = [&](std::string_view name) {
      if (seen.insert(name).second) names.push_back(name);
    };
    for (const ValueSpec& output : graph->outputs) note(output.name);
    for (const NodeSpec& inner : graph->nodes) {
      for (std::string_view name : NamesRead(inner)) note(name);
    }
  }
  return names;
}

std::vector<const GraphSpec*> SubgraphsOf(const NodeSpec& node) {
  std::vector<const GraphSpec*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph =
            std::get_if<std::shared_ptr<const GraphSpec>>(&attribute))
      graphs.push_back(graph->get());
  }
  return graphs;
}

const std::string& NameOf(const NodeSpec& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0]
                                                    : node.name;
}

std::string LabelOf(const NodeSpec& node) {
  return absl::StrCat("node \"", NameOf(node), "\" (", node.op_type, ")");
}

absl::StatusOr<std::vector<const NodeSpec*>> OrderNodes(
    const GraphSpec& graph) {
  absl::flat_hash_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second)
        return Invalid(LabelOf(graph.nodes[i]), ": value \"", name,
                       "\" is defined twice");
    }
  }

  enum State : uint8_t { kNew, kOpen, kPlaced };
  struct Visit {
    size_t node;
    std::vector<std::string_view> pending;
  };
  std::vector<State> states(graph.nodes.size(), kNew);
  std::vector<Visit> stack;
  const auto open = [&](size_t node) {
    if (states[node] != kNew) return;
    states[node] = kOpen;
    stack.push_back({node, NamesRead(graph.nodes[node])});
  };
  std::vector<const NodeSpec*> order;
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (open(root); !stack.empty();) {
      Visit& visit = stack.back();
      if (visit.pending.empty()) {
        states[visit.node] = kPlaced;
        order.push_back(&graph.nodes[visit.node]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(visit.pending.back());
      visit.pending.pop_back();
      if (producer == producers.end()) continue;
      if (states[producer->second] == kOpen) {
        return Invalid(LabelOf(graph.nodes[visit.node]),
                       ": the graph has a cycle through value \"",
                       producer->first, "\"");
      }
      open(producer->second);
    }
  }
  return order;
}

}  // namespace ortolan
