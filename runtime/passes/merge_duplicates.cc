#include "runtime/passes/merge_duplicates.h"

#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace ortolan {
namespace {

void MergeConstants(Graph& graph) {
  constexpr size_t kLargest = 128;
  absl::flat_hash_map<std::tuple<DataType, Shape, std::string>, ValueId> seen;
  for (ValueId id = 0; id < graph.num_values(); ++id) {
    const Tensor* tensor = graph.constant(id);
    if (tensor == nullptr || tensor->type() == DataType::kString ||
        tensor->byte_size() > kLargest)
      continue;
    const auto [first, added] = seen.try_emplace(
        {tensor->type(), tensor->shape(),
         std::string(tensor->data<char>(), tensor->byte_size())},
        id);
    if (!added) graph.ReplaceUses(id, first->second);
  }
}

}  // namespace

void MergeDuplicates(Graph& graph) {
  graph.Sort();
  MergeConstants(graph);
  absl::flat_hash_map<
      std::tuple<std::string_view, std::vector<ValueId>, std::vector<DataType>>,
      const Node*>
      seen;
  for (const Node* node : graph.nodes()) {
    if (node->op == nullptr || node->fingerprint.empty() ||
        !node->op->traits().pure)
      continue;
    std::vector<DataType> types;
    for (ValueId id : node->outputs)
      types.push_back(id == kNoValue ? DataType::kUndefined
                                     : graph.value(id).type.element);
    const auto [first, added] = seen.try_emplace(
        {node->fingerprint, node->inputs, std::move(types)}, node);
    if (added) continue;
    for (size_t i = 0; i < node->outputs.size(); ++i)
      graph.ReplaceUses(node->outputs[i], first->second->outputs[i]);
  }
  graph.Sort();
}

}  // namespace ortolan
