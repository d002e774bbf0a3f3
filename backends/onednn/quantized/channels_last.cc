#include "backends/onednn/quantized/channels_last.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backends/onednn/quantized/byte_format.h"
#include "backends/onednn/quantized/fused_ops.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantized/integer_products.h"

namespace ortolan::onednn {
namespace {

class LayoutRewriter {
 public:
  explicit LayoutRewriter(Graph& graph) : graph_(graph) {}

  void Visit(Node* node) {
    if (const auto* conv = node->As<IntegerConvOp>()) {
      const Tensor* weights =
          graph_.constant(node->input(IntegerProductOp::kW));
      if (conv->channels_last || weights == nullptr || weights->rank() < 3)
        return;
      IntegerConvOp op = *conv;
      op.channels_last = true;
      return Move(node, MakeOp(std::move(op)), weights->rank(), 1);
    }
    const int64_t rank = TransposedRank(node->input(0));
    if (rank == 0) return;
    if (const auto* pool = node->As<PoolOp>()) {
      if (pool->kind != PoolKind::kMax || pool->global || rank != 4 ||
          node->output(1) != kNoValue ||
          !IsByte(TypeOf(node->input(0)).element))
        return;
      ByteMaxPoolOp op;
      op.pool = *pool;
      Move(node, MakeOp(std::move(op)), rank, 1);
    } else if (node->As<QuantizedBinaryOp>() != nullptr &&
               TransposedRank(node->input(1)) == rank) {
      Move(node, node->op, rank, 2);
    } else if (IsPerTensorConversion(node)) {
      Move(node, node->op, rank, 1);
    }
  }

 private:
  ValueType TypeOf(ValueId value) const { return graph_.value(value).type; }

  bool IsPerTensorConversion(const Node* node) const {
    if (node == nullptr || node->As<LinearQuantizationOp>() == nullptr)
      return false;
    const Tensor* scale = graph_.constant(node->input(1));
    return scale != nullptr && scale->size() == 1;
  }

  // The rank of a value that a Transpose makes from channels last, or else 0.
  int64_t TransposedRank(ValueId value) const {
    const Node* node = graph_.producer(value);
    const auto* transpose = node == nullptr ? nullptr : node->As<TransposeOp>();
    const int64_t rank =
        transpose == nullptr ? 0 : std::ssize(transpose->permutation);
    return rank >= 3 && transpose->permutation == ChannelsToFirst(rank) ? rank
                                                                        : 0;
  }

  ValueId ChannelsLast(ValueId value, int64_t rank, const std::string& name) {
    const Node* producer = graph_.producer(value);
    if (TransposedRank(value) == rank) return producer->input(0);
    ValueId& moved = moved_.try_emplace({value, rank}, kNoValue).first->second;
    if (moved != kNoValue) return moved;
    const auto transpose = [&](ValueId x) {
      return graph_.Emit(name, "Transpose",
                         MakeOp(TransposeOp(ChannelsToLast(rank))), {x},
                         TypeOf(x));
    };
    if (!IsPerTensorConversion(producer)) return moved = transpose(value);
    // Among floats, the transpose may meet its inverse.
    std::vector<ValueId> inputs = producer->inputs;
    inputs[0] = transpose(inputs[0]);
    return moved = graph_.Emit(producer->name, producer->op_type, producer->op,
                               std::move(inputs), TypeOf(value));
  }

  // Runs `op` in the node's place, with the first `count` inputs channels last.
  void Move(Node* node, OpPtr op, int64_t rank, int count) {
    std::vector<ValueId> inputs = node->inputs;
    for (int i = 0; i < count; ++i)
      inputs[i] = ChannelsLast(inputs[i], rank, node->name);
    const ValueId result =
        graph_.Emit(node->name, node->op_type, std::move(op), std::move(inputs),
                    TypeOf(node->output()));
    graph_.Rewrite(node, "Transpose",
                   MakeOp(TransposeOp(ChannelsToFirst(rank))), {result});
  }

  Graph& graph_;
  absl::flat_hash_map<std::pair<ValueId, int64_t>, ValueId> moved_;
};

}  // namespace

void PutQuantizedChannelsLast(Graph& graph) {
  LayoutRewriter rewriter(graph);
  for (Node* node : graph.nodes()) {
    if (node->op != nullptr) rewriter.Visit(node);
  }
}

}  // namespace ortolan::onednn
