#include "runtime/passes/widen_halves.h"

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "runtime/ops/cast.h"

namespace ortolan {

void WidenHalves(Graph& graph) {
  // The float form of a value: what it was narrowed from, or else a Cast of it.
  absl::flat_hash_map<ValueId, ValueId> unrounded;
  absl::flat_hash_map<ValueId, ValueId> widened;
  const auto is_half = [&](ValueId id) {
    return id != kNoValue && graph.value(id).type.is_tensor() &&
           IsHalf(graph.value(id).type.element);
  };
  const auto wants_float = [&](const Node& node) {
    const HalfPolicy policy = node.op->traits().half;
    if (policy == HalfPolicy::kKeep || !node.subgraphs.empty()) return false;
    if (policy == HalfPolicy::kEither)
      return absl::c_any_of(node.inputs,
                            [&](ValueId id) { return unrounded.contains(id); });
    return absl::c_any_of(node.inputs, is_half) ||
           absl::c_any_of(node.outputs, is_half);
  };
  const OpPtr cast = MakeOp(CastOp());

  // Nothing is pruned before the end, so that the maps stay valid.
  for (Node* node : graph.nodes()) {
    if (!wants_float(*node)) continue;
    Node wide = *node;
    for (ValueId& id : wide.inputs) {
      if (!is_half(id)) continue;
      if (!unrounded.contains(id) && !widened.contains(id))
        widened[id] =
            graph.Emit(wide.name, "Cast", cast, {id}, DataType::kFloat);
      id = unrounded.contains(id) ? unrounded[id] : widened[id];
    }
    graph.Remove(node);
    for (ValueId& id : wide.outputs) {
      if (!is_half(id)) continue;
      const ValueId narrow =
          std::exchange(id, graph.AddValue(DataType::kFloat));
      unrounded[narrow] = id;
      graph.AddNode({.name = wide.name,
                     .op_type = "Cast",
                     .op = cast,
                     .inputs = {id},
                     .outputs = {narrow}});
    }
    graph.AddNode(std::move(wide));
  }
  graph.Sort();
}

}  // namespace ortolan
