#include "runtime/passes/fuse_layer_norm.h"

#include <optional>
#include <vector>

#include "runtime/ops/normalization.h"
#include "runtime/ops/reduction.h"
#include "runtime/passes/match.h"
#include "runtime/passes/shape_facts.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

using enum BinaryKind;

class LayerNormFuser {
 public:
  explicit LayerNormFuser(Graph& graph) : graph_(graph), facts_(graph) {}

  void FuseAt(Node* root) {
    for (int side = 0; side < 2; ++side) {
      const ValueId centred = root->input(side);
      const std::optional<float> epsilon =
          Epsilon(RootDividedBy(*root, side), centred);
      if (!epsilon) continue;
      LayerNormOp op;
      op.epsilon = *epsilon;
      const Node* difference = ProducerOf(graph_, centred, kSub);
      op.rms = difference == nullptr ||
               AveragedBy(difference->input(1)) != difference->input(0);
      Replace(root, op, op.rms ? centred : difference->input(0));
      return;
    }
  }

 private:
  // For a node that divides its operand `side` by sqrt(v), gives v.
  ValueId RootDividedBy(const Node& node, int side) const {
    ValueId divisor = kNoValue;
    const Node* inverse = graph_.producer(node.input(1 - side));
    if (Is(&node, kDiv)) {
      if (side == 0) divisor = node.input(1);
    } else if (Is(inverse, UnaryKind::kReciprocal)) {
      divisor = inverse->input(0);
    } else if (Is(inverse, kDiv) && IsScalar(graph_, inverse->input(0), 1)) {
      divisor = inverse->input(1);
    }
    const Node* root = ProducerOf(graph_, divisor, UnaryKind::kSqrt);
    return root != nullptr ? root->input(0) : kNoValue;
  }

  // For the mean of x over its last axis, which is kept, gives x.
  ValueId AveragedBy(ValueId mean) {
    const Node* node = ProducerOf<ReduceOp>(graph_, mean);
    if (node == nullptr || node->As<ReduceOp>()->kind != ReduceKind::kMean ||
        !node->As<ReduceOp>()->keep_dims)
      return kNoValue;
    const Tensor* axes = graph_.constant(node->input(1));
    if (axes == nullptr || axes->size() != 1) return kNoValue;
    const auto axis = ElementAs<int64_t>(*axes);
    return axis == -1 || (axis >= 0 && axis < kMaxRank &&
                          facts_.Of(node->input(0)).rank() == axis + 1)
               ? node->input(0)
               : kNoValue;
  }

  // For mean(x^2) + epsilon, gives epsilon.
  std::optional<float> Epsilon(ValueId variance, ValueId x) {
    const Node* sum = ProducerOf(graph_, variance, kAdd);
    for (int side = 0; sum != nullptr && side < 2; ++side) {
      const Tensor* epsilon = graph_.constant(sum->input(side));
      const Node* square = graph_.producer(AveragedBy(sum->input(1 - side)));
      if (epsilon == nullptr || epsilon->size() != 1 || epsilon->rank() > 1 ||
          square == nullptr || square->input(0) != x)
        continue;
      if ((Is(square, kPow) && IsScalar(graph_, square->input(1), 2)) ||
          (Is(square, kMul) && square->input(1) == x))
        return *epsilon->data<float>();
    }
    return std::nullopt;
  }

  // Takes in the scale and the bias that follow, if they are sure not to widen
  // x.
  void Replace(Node* last, const LayerNormOp& op, ValueId x) {
    const int64_t width = facts_.Of(x).FromEnd(1);
    const auto absorb = [&](BinaryKind kind) {
      Node* next = graph_.sole_consumer(last->output());
      if (!Is(next, kind)) return kNoValue;
      const ValueId parameter = OtherOperand(*next, last->output());
      const Tensor* tensor = graph_.constant(parameter);
      if (tensor == nullptr || tensor->shape() != Shape{width}) return kNoValue;
      last = next;
      return parameter;
    };
    const ValueId scale = absorb(kMul);
    const ValueId bias = absorb(kAdd);
    graph_.Rewrite(
        last, op.rms ? "RMSNormalization" : "LayerNormalization", MakeOp(op),
        {x,
         scale != kNoValue ? scale : graph_.AddConstant(Tensor::Scalar(1.0f)),
         bias});
  }

  Graph& graph_;
  ShapeFacts facts_;
};

}  // namespace

void FuseLayerNorm(Graph& graph) {
  LayerNormFuser fuser(graph);
  for (Node* node : graph.nodes()) {
    if ((Is(node, kDiv) || Is(node, kMul)) && IsFloat(graph, node->output()))
      fuser.FuseAt(node);
  }
}

}  // namespace ortolan
