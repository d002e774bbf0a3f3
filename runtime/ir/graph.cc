#include "runtime/ir/graph.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"

namespace ortolan {

std::string Node::Label() const {
  return absl::StrCat("node \"", name, "\" (", op_type, ")");
}

ValueId Graph::AddValue(ValueType type, std::string name) {
  ValueInfo& info = values_.emplace_back();
  info.name = std::move(name);
  info.type = type;
  return num_values() - 1;
}

ValueId Graph::AddInput(ValueType type, std::string name,
                        std::optional<Shape> guaranteed_shape) {
  const ValueId id = inputs_.emplace_back(AddValue(type, std::move(name)));
  values_[id].guaranteed_shape = std::move(guaranteed_shape);
  return id;
}

ValueId Graph::AddConstant(Tensor tensor, std::string name) {
  const ValueId id = AddValue(tensor.type(), std::move(name));
  values_[id].constant = std::move(tensor);
  return id;
}

void Graph::AddOutput(ValueId value) {
  values_[value].output_indices.push_back(static_cast<int>(outputs_.size()));
  outputs_.push_back(value);
  ++values_[value].output_uses;
}

Node* Graph::AddNode(Node node) {
  Node* added = nodes_.emplace_back(std::make_unique<LinkedNode>()).get();
  *added = std::move(node);
  for (size_t i = 0; i < added->inputs.size(); ++i) Link(added, i);
  for (ValueId output : added->outputs) {
    if (output != kNoValue) values_[output].producer = added;
  }
  return added;
}

ValueId Graph::Emit(std::string name, std::string op_type, OpPtr op,
                    std::vector<ValueId> inputs, ValueType type) {
  const ValueId output = AddValue(type);
  AddNode({.name = std::move(name),
           .op_type = std::move(op_type),
           .op = std::move(op),
           .inputs = std::move(inputs),
           .outputs = {output}});
  return output;
}

void Graph::Remove(Node* node) {
  for (ValueId output : node->outputs) {
    if (output != kNoValue) values_[output].producer = nullptr;
  }
  for (size_t i = 0; i < node->inputs.size(); ++i) Unlink(node, i);
  node->op = nullptr;
  node->subgraphs.clear();
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> live;
  live.reserve(nodes_.size());
  for (const std::unique_ptr<LinkedNode>& node : nodes_) {
    if (node->op != nullptr) live.push_back(node.get());
  }
  return live;
}

const Tensor* Graph::constant(ValueId id) const {
  return id != kNoValue && values_[id].constant ? &*values_[id].constant
                                                : nullptr;
}

Node* Graph::producer(ValueId id) const {
  return id != kNoValue ? values_[id].producer : nullptr;
}

Node* Graph::sole_consumer(ValueId id) const {
  if (id == kNoValue) return nullptr;
  const ValueInfo& info = values_[id];
  return info.output_uses == 0 && info.consumers.size() == 1 ? info.consumers[0]
                                                             : nullptr;
}

void Graph::Rewrite(Node* node, std::string op_type, OpPtr op,
                    std::vector<ValueId> inputs) {
  node->op_type = std::move(op_type);
  node->op = std::move(op);
  node->fingerprint.clear();
  for (size_t i = 0; i < node->inputs.size(); ++i) Unlink(node, i);
  std::swap(node->inputs, inputs);
  for (size_t i = 0; i < node->inputs.size(); ++i) Link(node, i);
  Prune(std::move(inputs));
}

void Graph::SetInput(Node* node, size_t index, ValueId value) {
  if (index >= node->inputs.size()) node->inputs.resize(index + 1, kNoValue);
  Unlink(node, index);
  const ValueId replaced = std::exchange(node->inputs[index], value);
  Link(node, index);
  Prune({replaced});
}

void Graph::ReplaceUses(ValueId from, ValueId to) {
  if (from == to) return;
  LinkedValue& source = values_[from];
  LinkedValue& target = values_[to];
  const std::vector<Node*> consumers = std::exchange(source.consumers, {});
  const std::vector<int> indices = std::exchange(source.input_indices, {});
  for (size_t i = 0; i < consumers.size(); ++i) {
    consumers[i]->inputs[indices[i]] = to;
    Link(consumers[i], indices[i]);
  }
  for (int index : std::exchange(source.output_indices, {})) {
    outputs_[index] = to;
    target.output_indices.push_back(index);
  }
  target.output_uses += std::exchange(source.output_uses, 0);
  Prune({from, to});
}

void Graph::Link(Node* node, size_t index) {
  if (node->inputs[index] == kNoValue) return;
  LinkedValue& value = values_[node->inputs[index]];
  std::vector<int>& places = static_cast<LinkedNode*>(node)->places;
  places.resize(node->inputs.size());
  places[index] = static_cast<int>(value.consumers.size());
  value.consumers.push_back(node);
  value.input_indices.push_back(static_cast<int>(index));
}

void Graph::Unlink(Node* node, size_t index) {
  if (node->inputs[index] == kNoValue) return;
  LinkedValue& value = values_[node->inputs[index]];
  // The last entry fills the gap.
  const int place = static_cast<LinkedNode*>(node)->places[index];
  Node* last = value.consumers[place] = value.consumers.back();
  const int input = value.input_indices[place] = value.input_indices.back();
  static_cast<LinkedNode*>(last)->places[input] = place;
  value.consumers.pop_back();
  value.input_indices.pop_back();
}

bool Graph::IsUsed(ValueId id) const {
  return id != kNoValue &&
         (!values_[id].consumers.empty() || values_[id].output_uses > 0);
}

bool Graph::IsUsed(LinkedNode& node) const {
  for (size_t tried = 0; tried < node.outputs.size(); ++tried) {
    if (IsUsed(node.outputs[node.used_output])) return true;
    node.used_output = (node.used_output + 1) % node.outputs.size();
  }
  return false;
}

void Graph::Prune(std::vector<ValueId> candidates) {
  while (!candidates.empty()) {
    const ValueId id = candidates.back();
    candidates.pop_back();
    if (id == kNoValue || IsUsed(id)) continue;
    values_[id].constant.reset();
    auto* node = static_cast<LinkedNode*>(values_[id].producer);
    if (node == nullptr || IsUsed(*node)) continue;
    Remove(node);
    candidates.insert(candidates.end(), node->inputs.begin(),
                      node->inputs.end());
  }
}

void Graph::Sort() {
  std::vector<ValueId> all(values_.size());
  absl::c_iota(all, 0);
  Prune(std::move(all));

  absl::flat_hash_map<const Node*, std::unique_ptr<LinkedNode>> unplaced;
  std::vector<Node*> order;
  for (std::unique_ptr<LinkedNode>& node : nodes_) {
    if (node->op == nullptr) continue;
    order.push_back(node.get());
    unplaced[order.back()] = std::move(node);
  }
  nodes_.clear();
  // Depth first, on a stack of (node, next input), since chains may be long.
  std::vector<std::pair<Node*, size_t>> stack;
  for (Node* root : order) {
    if (unplaced.contains(root)) stack.emplace_back(root, 0);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next == node->inputs.size()) {
        nodes_.push_back(std::move(unplaced.extract(node).mapped()));
        stack.pop_back();
      } else if (Node* source = producer(node->inputs[next++]);
                 unplaced.contains(source)) {
        stack.emplace_back(source, 0);
      }
    }
  }
}

std::string Graph::ToString() const {
  const auto list = [this](const std::vector<ValueId>& ids) {
    return absl::StrJoin(ids, ", ", [this](std::string* out, ValueId id) {
      const Tensor* tensor = constant(id);
      if (tensor != nullptr) {
        absl::StrAppend(out, tensor->type(), ShapeString(tensor->shape()));
      } else if (id != kNoValue) {
        absl::StrAppend(out, "%", id);
      }
    });
  };
  std::string text = absl::StrCat("graph(", list(inputs_), ")\n");
  for (const Node* node : nodes())
    absl::StrAppend(&text, list(node->outputs), " = ", node->op_type, "(",
                    list(node->inputs), ")\n");
  absl::StrAppend(&text, "return ", list(outputs_), "\n");
  return text;
}

}  // namespace ortolan
