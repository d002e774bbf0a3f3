// The one graph form, in SSA, that passes rewrite and the executor compiles.

#ifndef ORTOLAN_RUNTIME_IR_GRAPH_H_
#define ORTOLAN_RUNTIME_IR_GRAPH_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/op.h"

namespace ortolan {

using ValueId = int32_t;
// An omitted optional input or output.
inline constexpr ValueId kNoValue = -1;

class Graph;

struct Node {
  template <typename OpType>
  const OpType* As() const {
    return dynamic_cast<const OpType*>(op.get());
  }
  ValueId input(size_t i) const {
    return i < inputs.size() ? inputs[i] : kNoValue;
  }
  ValueId output(size_t i = 0) const {
    return i < outputs.size() ? outputs[i] : kNoValue;
  }
  // Such as `node "encoder/concat_3" (Concat)`.
  std::string Label() const;

  // What the user knows the node by.
  std::string name;
  std::string op_type;
  OpPtr op;
  // In a graph, change these only through the graph.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // The last `num_captures` inputs are outer values that the subgraphs read.
  // Each subgraph takes all of them, after its own inputs.
  std::vector<std::shared_ptr<Graph>> subgraphs;
  int num_captures = 0;
  // Nodes with the same non-empty fingerprint have equal operators.
  std::string fingerprint;
};

struct ValueInfo {
  std::string name;
  ValueType type;
  std::optional<Tensor> constant;
  // For an input, a shape that every run is checked against. Negative where a
  // dimension is free.
  std::optional<Shape> guaranteed_shape;
  // Null for inputs and constants.
  Node* producer = nullptr;
  // One entry for each input that reads the value.
  std::vector<Node*> consumers;
  // How many of the graph's outputs it is.
  int output_uses = 0;
};

// References to nodes and values stay valid until Sort.
class Graph {
 public:
  ValueId AddValue(ValueType type, std::string name = "");
  ValueId AddInput(ValueType type, std::string name = "",
                   std::optional<Shape> guaranteed_shape = std::nullopt);
  // `tensor` must own its memory.
  ValueId AddConstant(Tensor tensor, std::string name = "");
  // Any value may be an output, any number of times.
  void AddOutput(ValueId value);
  // Becomes the producer of its outputs, which must have none.
  Node* AddNode(Node node);
  // Adds a node with one new output, which it returns.
  ValueId Emit(std::string name, std::string op_type, OpPtr op,
               std::vector<ValueId> inputs, ValueType type);

  // Takes the node out and nothing else. Its outputs that are in use must get
  // another producer.
  void Remove(Node* node);

  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<ValueId>& outputs() const { return outputs_; }
  int num_values() const { return static_cast<int>(values_.size()); }
  const ValueInfo& value(ValueId id) const { return values_[id]; }
  // A snapshot, in an order that can run if the graph has not been rewritten
  // since Sort. A node that is removed later has a null `op`.
  std::vector<Node*> nodes() const;

  // These three accept kNoValue, and return null for "no".
  const Tensor* constant(ValueId id) const;
  Node* producer(ValueId id) const;
  // The node that makes the one and only use of the value. A graph output has
  // none.
  Node* sole_consumer(ValueId id) const;

  // The rewrites below also remove the nodes, and free the constants, that they
  // leave unused.

  // Gives `node` another operator and inputs. Its outputs stay.
  void Rewrite(Node* node, std::string op_type, OpPtr op,
               std::vector<ValueId> inputs);
  void SetInput(Node* node, size_t index, ValueId value);
  // Makes everything that reads `from` read `to`, which must not depend on it.
  void ReplaceUses(ValueId from, ValueId to);

  // Drops what no output needs and puts the nodes in an order that can run,
  // as near to the present one as possible.
  void Sort();

  // One line per node, for tests and debugging.
  std::string ToString() const;

 private:
  // Both ends of an edge know their place at the other, so that changing it
  // costs the same however many readers or inputs there are.
  struct LinkedNode : Node {
    // Where each input lists this node among its consumers.
    std::vector<int> places;
    // The output that was last found to be in use.
    size_t used_output = 0;
  };
  struct LinkedValue : ValueInfo {
    // Which input of each consumer it is, and which outputs of the graph.
    std::vector<int> input_indices;
    std::vector<int> output_indices;
  };

  void Link(Node* node, size_t index);
  void Unlink(Node* node, size_t index);
  bool IsUsed(ValueId id) const;
  bool IsUsed(LinkedNode& node) const;
  void Prune(std::vector<ValueId> candidates);

  std::deque<LinkedValue> values_;
  std::vector<std::unique_ptr<LinkedNode>> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IR_GRAPH_H_
