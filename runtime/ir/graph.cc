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
  outputs_.push_back(value);
  ++values_[value].output_uses;
}

Node* Graph::AddNode(Node node) {
  Node* added =
      nodes_.emplace_back(std::make_unique<Node>(std::move(node))).get();
  Link(added);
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
  Unlink(node, node->inputs);
  node->op = nullptr;
  node->subgraphs.clear();
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> live;
  live.reserve(nodes_.size());
  for (const std::unique_ptr<Node>& node : nodes_) {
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
  std::swap(node->inputs, inputs);
  Unlink(node, inputs);
  Link(node);
  Prune(std::move(inputs));
}

void Graph::SetInput(Node* node, size_t index, ValueId value) {
  if (index >= node->inputs.size()) node->inputs.resize(index + 1, kNoValue);
  std::vector<ValueId> replaced = {std::exchange(node->inputs[index], value)};
  Unlink(node, replaced);
  if (value != kNoValue) values_[value].consumers.push_back(node);
  Prune(std::move(replaced));
}

void Graph::ReplaceUses(ValueId from, ValueId to) {
  if (from == to) return;
  ValueInfo& source = values_[from];
  ValueInfo& target = values_[to];
  for (Node* consumer : std::exchange(source.consumers, {})) {
    absl::c_replace(consumer->inputs, from, to);
    target.consumers.push_back(consumer);
  }
  if (source.output_uses > 0) absl::c_replace(outputs_, from, to);
  target.output_uses += std::exchange(source.output_uses, 0);
  Prune({from, to});
}

void Graph::Link(Node* node) {
  for (ValueId input : node->inputs) {
    if (input != kNoValue) values_[input].consumers.push_back(node);
  }
}

void Graph::Unlink(Node* node, const std::vector<ValueId>& inputs) {
  for (ValueId input : inputs) {
    if (input == kNoValue) continue;
    std::vector<Node*>& consumers = values_[input].consumers;
    *absl::c_find(consumers, node) = consumers.back();
    consumers.pop_back();
  }
}

void Graph::Prune(std::vector<ValueId> candidates) {
  const auto unused = [this](ValueId id) {
    return id == kNoValue ||
           (values_[id].consumers.empty() && values_[id].output_uses == 0);
  };
  while (!candidates.empty()) {
    const ValueId id = candidates.back();
    candidates.pop_back();
    if (id == kNoValue || !unused(id)) continue;
    values_[id].constant.reset();
    Node* node = values_[id].producer;
    if (node == nullptr || !absl::c_all_of(node->outputs, unused)) continue;
    Remove(node);
    candidates.insert(candidates.end(), node->inputs.begin(),
                      node->inputs.end());
  }
}

void Graph::Sort() {
  std::vector<ValueId> all(values_.size());
  absl::c_iota(all, 0);
  Prune(std::move(all));

  absl::flat_hash_map<const Node*, std::unique_ptr<Node>> unplaced;
  std::vector<Node*> order;
  for (std::unique_ptr<Node>& node : nodes_) {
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
