#include "runtime/passes/fuse_activations.h"

#include <cmath>
#include <numbers>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "runtime/passes/match.h"

namespace ortolan {
namespace {

using enum BinaryKind;

// A value as a constant times a few other values.
struct Factors {
  bool Has(double wanted, size_t count) const {
    return values.size() == count &&
           std::abs(constant - wanted) <= std::abs(wanted) * 0x1p-21;
  }

  double constant = 1;
  absl::InlinedVector<ValueId, 4> values;
};

// Looks through products and constant divisors, but not through `whole`.
void Collect(const Graph& graph, ValueId id, ValueId whole, int depth,
             Factors& factors) {
  const Node* node = depth > 0 && id != whole ? graph.producer(id) : nullptr;
  const std::optional<double> divisor =
      Is(node, kDiv) ? ScalarConstant(graph, node->input(1)) : std::nullopt;
  if (const std::optional<double> scalar = ScalarConstant(graph, id)) {
    factors.constant *= *scalar;
  } else if (Is(node, kMul)) {
    for (ValueId input : node->inputs)
      Collect(graph, input, whole, depth - 1, factors);
  } else if (divisor) {
    factors.constant /= *divisor;
    Collect(graph, node->input(0), whole, depth - 1, factors);
  } else if (Is(node, kPow) && IsScalar(graph, node->input(1), 3)) {
    factors.values.insert(factors.values.end(), 3, node->input(0));
  } else {
    factors.values.push_back(id);
  }
}

Factors FactorsOf(const Graph& graph, ValueId id, ValueId whole) {
  constexpr int kDeepest = 3;
  Factors factors;
  Collect(graph, id, whole, kDeepest, factors);
  return factors;
}

bool IsMultiple(const Graph& graph, ValueId id, double constant, size_t power,
                ValueId x) {
  const Factors factors = FactorsOf(graph, id, x);
  return factors.Has(constant, power) &&
         std::ranges::count(factors.values, x) == static_cast<int64_t>(power);
}

// sqrt(2 / pi) * (x + 0.044715 * x^3).
bool IsTanhGeluArgument(const Graph& graph, ValueId id, ValueId x) {
  const Factors factors = FactorsOf(graph, id, x);
  if (!factors.Has(std::sqrt(2 / std::numbers::pi), 1)) return false;
  const Node* sum = ProducerOf(graph, factors.values[0], kAdd);
  return sum != nullptr && (sum->input(0) == x || sum->input(1) == x) &&
         IsMultiple(graph, OtherOperand(*sum, x), 0.044715, 3, x);
}

struct Activation {
  std::string_view name;
  UnaryOp op;
};

// The activation that constant * x * gate is, if any.
std::optional<Activation> Recognize(const Graph& graph, const Factors& product,
                                    ValueId x, ValueId gate) {
  if (const Node* sigmoid = ProducerOf(graph, gate, UnaryKind::kSigmoid);
      sigmoid != nullptr && product.Has(1, 2)) {
    const Factors argument = FactorsOf(graph, sigmoid->input(0), x);
    if (argument.values.size() == 1 && argument.values[0] == x)
      return Activation{"Swish", UnaryOp(UnaryKind::kSwish, argument.constant)};
  }
  if (const Node* hard = ProducerOf(graph, gate, UnaryKind::kHardSigmoid);
      hard != nullptr && product.Has(1, 2)) {
    const UnaryOp& op = *hard->As<UnaryOp>();
    if (hard->input(0) == x && op.alpha == 1.0f / 6 && op.beta == 0.5f)
      return Activation{"HardSwish", UnaryOp(UnaryKind::kHardSwish)};
  }
  if (const Node* clip = ProducerOf<ClipOp>(graph, gate);
      clip != nullptr && product.Has(1.0 / 6, 2)) {
    if (IsScalar(graph, clip->input(1), 0) &&
        IsScalar(graph, clip->input(2), 6) &&
        OperandBeside(graph, ProducerOf(graph, clip->input(0), kAdd), 3) == x) {
      return Activation{"HardSwish", UnaryOp(UnaryKind::kHardSwish)};
    }
  }
  if (!product.Has(0.5, 2)) return std::nullopt;
  const Node* curve =
      graph.producer(OperandBeside(graph, ProducerOf(graph, gate, kAdd), 1));
  if (Is(curve, UnaryKind::kErf) &&
      IsMultiple(graph, curve->input(0), 1 / std::numbers::sqrt2, 1, x))
    return Activation{"Gelu", UnaryOp(UnaryKind::kGelu)};
  if (Is(curve, UnaryKind::kTanh) &&
      IsTanhGeluArgument(graph, curve->input(0), x))
    return Activation{"Gelu", UnaryOp(UnaryKind::kGeluTanh)};
  return std::nullopt;
}

void FuseAt(Graph& graph, Node* root) {
  // Since x may itself be a product, each operand near the root is tried for
  // it.
  absl::InlinedVector<ValueId, 8> candidates(root->inputs.begin(),
                                             root->inputs.end());
  for (ValueId input : root->inputs) {
    if (const Node* inner = ProducerOf(graph, input, kMul))
      candidates.insert(candidates.end(), inner->inputs.begin(),
                        inner->inputs.end());
  }
  for (ValueId x : candidates) {
    const Factors product = FactorsOf(graph, root->output(), x);
    if (product.values.size() != 2 ||
        (product.values[0] != x && product.values[1] != x))
      continue;
    if (const std::optional<Activation> activation = Recognize(
            graph, product, x, product.values[product.values[0] == x])) {
      graph.Rewrite(root, std::string(activation->name), MakeOp(activation->op),
                    {x});
      return;
    }
  }
}

}  // namespace

void FuseActivations(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if ((Is(node, kMul) || Is(node, kDiv)) && IsFloat(graph, node->output()))
      FuseAt(graph, node);
  }
}

}  // namespace ortolan
