#include "runtime/passes/match.h"

#include <cmath>

#include "runtime/tensor/convert.h"

namespace ortolan {

bool Is(const Node* node, UnaryKind kind) {
  return node != nullptr && node->As<UnaryOp>() != nullptr &&
         node->As<UnaryOp>()->kind == kind;
}

bool Is(const Node* node, BinaryKind kind) {
  return node != nullptr && node->As<BinaryOp>() != nullptr &&
         node->As<BinaryOp>()->kind == kind;
}

Node* ProducerOf(const Graph& graph, ValueId id, UnaryKind kind) {
  return Is(graph.producer(id), kind) ? graph.producer(id) : nullptr;
}

Node* ProducerOf(const Graph& graph, ValueId id, BinaryKind kind) {
  return Is(graph.producer(id), kind) ? graph.producer(id) : nullptr;
}

std::optional<double> ScalarConstant(const Graph& graph, ValueId id) {
  const Tensor* tensor = graph.constant(id);
  if (tensor == nullptr || tensor->rank() != 0 ||
      !(IsFloating(tensor->type()) || IsInteger(tensor->type())))
    return std::nullopt;
  return ElementAs<double>(*tensor);
}

bool IsScalar(const Graph& graph, ValueId id, double value) {
  const std::optional<double> found = ScalarConstant(graph, id);
  return found && (*found == value ||
                   (value != std::floor(value) &&
                    std::abs(*found - value) <= std::abs(value) * 0x1p-22));
}

ValueId OperandBeside(const Graph& graph, const Node* node, double scalar) {
  if (node == nullptr) return kNoValue;
  if (IsScalar(graph, node->input(1), scalar)) return node->input(0);
  return IsScalar(graph, node->input(0), scalar) ? node->input(1) : kNoValue;
}

}  // namespace ortolan
