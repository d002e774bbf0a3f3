// Small questions that rewrites ask of a graph. All accept kNoValue.

#ifndef ORTOLAN_RUNTIME_PASSES_MATCH_H_
#define ORTOLAN_RUNTIME_PASSES_MATCH_H_

#include <optional>

#include "runtime/ir/graph.h"
#include "runtime/ops/elementwise.h"

namespace ortolan {

inline bool IsFloat(const Graph& graph, ValueId id) {
  return id != kNoValue && graph.value(id).type == DataType::kFloat;
}

// The value's producer, if its operator is of this type or kind.
template <typename OpType>
Node* ProducerOf(const Graph& graph, ValueId id) {
  Node* node = graph.producer(id);
  return node != nullptr && node->As<OpType>() != nullptr ? node : nullptr;
}
Node* ProducerOf(const Graph& graph, ValueId id, UnaryKind kind);
Node* ProducerOf(const Graph& graph, ValueId id, BinaryKind kind);

bool Is(const Node* node, UnaryKind kind);
bool Is(const Node* node, BinaryKind kind);

// `id` if only one input of one node reads it, and otherwise kNoValue. A
// rewrite may do away with such a value.
inline ValueId IfPrivate(const Graph& graph, ValueId id) {
  return graph.sole_consumer(id) != nullptr ? id : kNoValue;
}

// The operand of a binary node that is not `id`.
inline ValueId OtherOperand(const Node& node, ValueId id) {
  return node.input(node.input(0) == id ? 1 : 0);
}

// The value of a numeric constant of rank 0, which can change no shape.
std::optional<double> ScalarConstant(const Graph& graph, ValueId id);
// Whether it is such a constant, and `value` to within a float's rounding.
bool IsScalar(const Graph& graph, ValueId id, double value);
// For a commutative node with that scalar as one operand, the other.
ValueId OperandBeside(const Graph& graph, const Node* node, double scalar);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_MATCH_H_
