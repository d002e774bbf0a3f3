#include "backends/onednn/dense.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backends/onednn/lower/passes.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/products.h"
#include "runtime/passes/match.h"

namespace ortolan::onednn {
namespace {

// Whether adding it is the same as adding a vector to each row of a matrix.
bool IsBias(const Tensor* tensor, int64_t columns, int most_axes) {
  return tensor != nullptr && tensor->rank() >= 1 &&
         tensor->rank() <= most_axes && tensor->size() == columns &&
         tensor->dim(-1) == columns;
}

// Leaves the kernel only the Gemms that have no transposed left operand.
void UntransposeLeft(Graph& graph, Node* node) {
  GemmOp op = *node->As<GemmOp>();
  if (!std::exchange(op.transpose_a, false)) return;
  std::vector<ValueId> inputs = node->inputs;
  inputs[0] = graph.Emit(node->name, "Transpose", MakeOp(TransposeOp({1, 0})),
                         {inputs[0]}, DataType::kFloat);
  graph.Rewrite(node, node->op_type, MakeOp(op), std::move(inputs));
}

// By the weights, and whether they are transposed.
using Packings = absl::flat_hash_map<std::pair<ValueId, bool>,
                                     std::shared_ptr<PackedMatrix>>;

void LowerNode(Graph& graph, Node* node, bool fuse, Packings& packings) {
  const auto* gemm = node->As<GemmOp>();
  const Tensor* weights = graph.constant(node->input(1));
  if (weights == nullptr || weights->rank() != 2 || weights->size() == 0)
    return;
  DenseOp op;
  op.transposed = gemm != nullptr && gemm->transpose_b;
  op.takes_matrix = gemm != nullptr;
  op.packed = packings.try_emplace({node->input(1), op.transposed}, op.packed)
                  .first->second;
  const int64_t columns = weights->dim(op.transposed ? 0 : 1);
  std::vector<ValueId> inputs = {node->input(0), node->input(1),
                                 node->input(2)};
  if (gemm != nullptr &&
      (gemm->alpha != 1 ||
       (inputs[2] != kNoValue &&
        (gemm->beta != 1 || !IsBias(graph.constant(inputs[2]), columns, 2)))))
    return;

  Node* last = node;
  if (Node* next = graph.sole_consumer(node->output());
      fuse && inputs[2] == kNoValue && Is(next, BinaryKind::kAdd)) {
    const ValueId addend = OtherOperand(*next, node->output());
    if (IsBias(graph.constant(addend), columns, gemm != nullptr ? 2 : 1)) {
      inputs[2] = addend;
      next->name = node->name;
      last = next;
    }
  }
  graph.Rewrite(last, node->op_type, MakeOp(std::move(op)), std::move(inputs));
}

}  // namespace

void LowerDense(Graph& graph, bool fuse) {
  Packings packings;
  for (Node* node : graph.nodes()) {
    if (node->op == nullptr || !IsFloat(graph, node->output())) continue;
    if (node->As<GemmOp>() != nullptr) UntransposeLeft(graph, node);
    if (node->As<GemmOp>() != nullptr || node->As<MatMulOp>() != nullptr)
      LowerNode(graph, node, fuse, packings);
  }
}

void GroupDense(Graph& graph) {
  const auto groupable = [](const Node* node) {
    const auto* dense = node->As<DenseOp>();
    return dense != nullptr && dense->epilogue.terms.empty();
  };
  const std::vector<Node*> nodes = graph.nodes();
  absl::flat_hash_map<ValueId, std::vector<Node*>> readers;
  for (Node* node : nodes) {
    if (groupable(node)) readers[node->input(0)].push_back(node);
  }
  for (Node* first : nodes) {
    if (!groupable(first)) continue;
    const std::vector<Node*>& members = readers[first->input(0)];
    if (members.size() < 2 || members.size() > DenseGroupOp::kMostMembers)
      continue;
    DenseGroupOp op;
    Node group{.name = first->name, .inputs = {first->input(0)}};
    for (Node* member : members) {
      op.members.push_back(*member->As<DenseOp>());
      absl::StrAppend(&group.op_type, member == first ? "" : "|",
                      member->op_type);
      group.inputs.insert(group.inputs.end(),
                          {member->input(1), member->input(2)});
      group.outputs.push_back(member->output());
      graph.Remove(member);
    }
    group.op = MakeOp(std::move(op));
    graph.AddNode(std::move(group));
  }
}

}  // namespace ortolan::onednn
