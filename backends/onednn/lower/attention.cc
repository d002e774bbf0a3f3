#include "backends/onednn/attention.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "backends/onednn/lower/passes.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/products.h"
#include "runtime/ops/softmax.h"
#include "runtime/passes/match.h"
#include "runtime/passes/shape_facts.h"

namespace ortolan::onednn {
namespace {

struct Match {
  FusedAttentionOp op;
  std::vector<ValueId> inputs =
      std::vector<ValueId>(FusedAttentionOp::kFirstFactor, kNoValue);
};

class AttentionLowering {
 public:
  explicit AttentionLowering(Graph& graph) : graph_(graph), facts_(graph) {}

  void LowerOperator(Node* node) {
    Match match;
    match.op.core = *node->As<ScaledDotProductAttentionOp>();
    absl::c_copy(node->inputs, match.inputs.begin());
    Replace(node, std::move(match));
  }

  void LowerProducts(const Node& softmax) {
    Match match;
    match.op.from_products = true;
    match.op.core.scale = 1;
    const ValueId probabilities = PastNanGuard(softmax.output(), match);
    Node* second = graph_.sole_consumer(probabilities);
    if (second == nullptr || second->As<MatMulOp>() == nullptr ||
        second->input(0) != probabilities || !OverLastAxis(softmax, *second))
      return;

    const ValueId masked = IfPrivate(graph_, softmax.input(0));
    const Node* sum = ProducerOf(graph_, masked, BinaryKind::kAdd);
    for (int side = 0; side < (sum != nullptr ? 2 : 1); ++side) {
      Match attempt = match;
      if (sum != nullptr) attempt.inputs[3] = sum->input(1 - side);
      const ValueId scores =
          PastFactors(sum != nullptr ? sum->input(side) : masked, attempt);
      const Node* first =
          ProducerOf<MatMulOp>(graph_, IfPrivate(graph_, scores));
      if (first == nullptr || !IsMatrix(first->input(0)) ||
          !IsMatrix(first->input(1)) || !IsMatrix(second->input(1)))
        continue;
      // Constant weights are better packed once, and this is then no attention.
      if (graph_.constant(first->input(1)) != nullptr ||
          graph_.constant(second->input(1)) != nullptr)
        continue;
      for (int i = 0; i < 2; ++i) {
        const ValueId operand = PastFactors(first->input(i), attempt);
        attempt.inputs[i] = operand;
      }
      attempt.inputs[2] = second->input(1);
      second->name = softmax.name;
      return Replace(second, std::move(attempt));
    }
  }

 private:
  bool IsMatrix(ValueId id) { return facts_.Of(id).dims.size() >= 2; }

  bool OverLastAxis(const Node& softmax, const Node& second) {
    const auto& op = *softmax.As<SoftmaxOp>();
    if (op.log) return false;
    if (op.axis == -1) return true;
    const std::optional<int> rank = facts_.Of(softmax.input(0)).rank();
    if (rank) return op.axis == *rank - 1;
    // The scores have no more axes than the result, whose Transpose fixes its
    // rank.
    const Node* next = graph_.sole_consumer(second.output());
    return next != nullptr && next->As<TransposeOp>() != nullptr &&
           op.axis == std::ssize(next->As<TransposeOp>()->permutation) - 1 &&
           op.axis < std::ssize(facts_.Of(softmax.input(0)).dims);
  }

  // Looks through Where(IsNaN(p), 0, p).
  ValueId PastNanGuard(ValueId p, Match& match) const {
    const ValueInfo& info = graph_.value(p);
    if (info.output_uses != 0 || info.consumers.size() != 2) return p;
    for (const Node* where : info.consumers) {
      if (where->As<WhereOp>() == nullptr || where->input(2) != p ||
          !IsZero(where->input(1)))
        continue;
      const Node* test = ProducerOf(graph_, IfPrivate(graph_, where->input(0)),
                                    UnaryKind::kIsNaN);
      if (test == nullptr || test->input(0) != p) continue;
      match.op.zero_nan_rows = true;
      return where->output();
    }
    return p;
  }

  bool IsZero(ValueId id) const {
    const Tensor* tensor = graph_.constant(id);
    return tensor != nullptr && tensor->size() == 1 && tensor->rank() <= 2 &&
           *tensor->data<float>() == 0;
  }

  // Looks through single factors and constant divisors of a matrix, noting
  // them.
  ValueId PastFactors(ValueId id, Match& match) {
    for (;;) {
      const Node* node = graph_.producer(IfPrivate(graph_, id));
      const bool divides = Is(node, BinaryKind::kDiv);
      if (!divides && !Is(node, BinaryKind::kMul)) return id;
      const int side = divides || facts_.Of(node->input(1)).IsSingle(2) ? 1 : 0;
      const Tensor* constant = graph_.constant(node->input(side));
      if (!facts_.Of(node->input(side)).IsSingle(2) ||
          !IsMatrix(node->input(1 - side)) || (divides && constant == nullptr))
        return id;
      if (constant == nullptr) {
        match.inputs.push_back(node->input(side));
      } else {
        float& scale = *match.op.core.scale;
        scale = divides ? scale / *constant->data<float>()
                        : scale * *constant->data<float>();
      }
      id = node->input(1 - side);
    }
  }

  void Replace(Node* last, Match match) {
    for (int i = 0; i < 3; ++i) {
      Shape& permutation = match.op.input_permutations[i];
      while (const Node* transpose =
                 ProducerOf<TransposeOp>(graph_, match.inputs[i])) {
        const Shape& inner = transpose->As<TransposeOp>()->permutation;
        if (inner.empty() ||
            (!permutation.empty() && permutation.size() != inner.size()))
          break;
        permutation = permutation.empty() ? inner : Permute(inner, permutation);
        match.inputs[i] = transpose->input(0);
      }
    }
    if (Node* next = graph_.sole_consumer(last->output());
        next != nullptr && next->As<TransposeOp>() != nullptr &&
        !next->As<TransposeOp>()->permutation.empty()) {
      match.op.output_permutation = next->As<TransposeOp>()->permutation;
      next->name = last->name;
      last = next;
    }
    graph_.Rewrite(last, "Attention", MakeOp(std::move(match.op)),
                   std::move(match.inputs));
  }

  Graph& graph_;
  ShapeFacts facts_;
};

}  // namespace

void LowerAttention(Graph& graph, bool fuse) {
  AttentionLowering lowering(graph);
  for (Node* node : graph.nodes()) {
    if (node->op == nullptr || !IsFloat(graph, node->output())) continue;
    if (node->As<ScaledDotProductAttentionOp>() != nullptr) {
      lowering.LowerOperator(node);
    } else if (fuse && node->As<SoftmaxOp>() != nullptr) {
      lowering.LowerProducts(*node);
    }
  }
}

}  // namespace ortolan::onednn
