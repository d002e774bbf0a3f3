#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "backends/onednn/epilogue.h"
#include "backends/onednn/formula.h"
#include "backends/onednn/lower/passes.h"
#include "runtime/ops/reduction.h"
#include "runtime/passes/match.h"

namespace ortolan::onednn {
namespace {

class FormulaFuser {
 public:
  explicit FormulaFuser(Graph& graph) : graph_(graph), nodes_(graph.nodes()) {
    for (int i = 0; i < std::ssize(nodes_); ++i) positions_[nodes_[i]] = i;
  }

  // From the outputs back, so that each group grows as far as it can.
  void Run() {
    for (int i = static_cast<int>(nodes_.size()); i-- > 0;) {
      if (nodes_[i]->op != nullptr && TermOf(*nodes_[i]) &&
          !AppliesPooledGate(*nodes_[i]))
        FuseInto(nodes_[i]);
    }
  }

 private:
  std::optional<Formula> TermOf(const Node& node) const {
    if (!IsFloat(graph_, node.output()) ||
        !absl::c_all_of(node.inputs, [&](ValueId id) {
          return id == kNoValue || IsFloat(graph_, id);
        }))
      return std::nullopt;
    return FormulaOf(node,
                     [&](int i) { return graph_.constant(node.input(i)); });
  }

  bool ReadOnlyBy(ValueId id, const std::vector<Node*>& group) const {
    const ValueInfo& info = graph_.value(id);
    return info.output_uses == 0 &&
           absl::c_all_of(info.consumers, [&](const Node* reader) {
             return absl::c_linear_search(group, reader);
           });
  }

  // Whether this is the product that ends a squeeze-and-excite block. It
  // belongs with the large tensor's next reader, and not with the gate's tiny
  // layers.
  bool AppliesPooledGate(const Node& node) const {
    return Is(&node, BinaryKind::kMul) &&
           absl::c_any_of(node.inputs, [&](ValueId id) {
             const std::vector<Node*>& readers = graph_.value(id).consumers;
             return readers.size() == 2 &&
                    absl::c_any_of(readers, [](const Node* reader) {
                      return reader->As<ReduceOp>() != nullptr;
                    });
           });
  }

  void FuseInto(Node* root) {
    // Latest first, so that all of a value's readers are judged before it.
    std::map<int, Node*, std::greater<>> candidates = {
        {positions_[root], root}};
    std::vector<Node*> group;
    const Node* anchor = nullptr;
    while (!candidates.empty()) {
      Node* node = candidates.extract(candidates.begin()).mapped();
      if (node != root &&
          (node->outputs.size() != 1 || !ReadOnlyBy(node->output(), group)))
        continue;
      const auto* host = node->As<OpWithEpilogue>();
      if (host != nullptr && anchor == nullptr &&
          host->epilogue.terms.empty() && IsFloat(graph_, node->output()))
        anchor = node;
      if (group.size() == Formula::kMaxTerms || !TermOf(*node)) continue;
      group.push_back(node);
      if (AppliesPooledGate(*node)) continue;
      for (ValueId input : node->inputs) {
        if (Node* source = graph_.producer(input))
          candidates[positions_[source]] = source;
      }
    }
    if (anchor == nullptr && group.size() == 1) return;
    absl::c_reverse(group);
    Replace(group, anchor);
  }

  void Replace(const std::vector<Node*>& group, const Node* anchor) {
    // The formula's operands: its inputs, and then the group's results.
    std::vector<ValueId> operands;
    if (anchor != nullptr) operands.push_back(anchor->output());
    for (const Node* node : group) {
      for (int i = 0; i < TermOf(*node)->num_inputs; ++i) {
        const ValueId id = node->input(i);
        if (!absl::c_linear_search(group, graph_.producer(id)) &&
            !absl::c_linear_search(operands, id))
          operands.push_back(id);
      }
    }
    std::vector<ValueId> inputs = operands;
    Formula formula{.num_inputs = static_cast<int>(inputs.size())};
    std::string op_type = anchor != nullptr ? anchor->op_type : "";
    for (const Node* node : group) {
      Formula::Term term = TermOf(*node)->terms[0];
      for (int* operand : {&term.a, &term.b})
        *operand = static_cast<int>(
            absl::c_find(operands, node->input(*operand)) - operands.begin());
      formula.terms.push_back(term);
      operands.push_back(node->output());
      absl::StrAppend(&op_type, op_type.empty() ? "" : "+", node->op_type);
    }

    MergeScalarArithmetic(formula, inputs);
    Node* root = group.back();
    if (anchor == nullptr)
      return graph_.Rewrite(root, op_type,
                            MakeOp(FormulaOp(std::move(formula))),
                            std::move(inputs));
    std::vector<ValueId> all = anchor->inputs;
    all.resize(OpWithEpilogue::kFirstEpilogueInput, kNoValue);
    all.insert(all.end(), inputs.begin() + 1, inputs.end());
    root->name = anchor->name;
    graph_.Rewrite(
        root, op_type,
        anchor->As<OpWithEpilogue>()->WithEpilogue(std::move(formula)),
        std::move(all));
  }

  // Makes one term of each product by a scalar that is then added to a scalar.
  void MergeScalarArithmetic(Formula& formula,
                             const std::vector<ValueId>& inputs) const {
    // The scalar of such a term, and its other operand.
    const auto split =
        [&](const Formula::Term& term,
            BinaryKind kind) -> std::optional<std::pair<float, int>> {
      for (const auto& [scalar, other] :
           {std::pair(term.a, term.b), std::pair(term.b, term.a)}) {
        const std::optional<double> value =
            scalar < formula.num_inputs ? ScalarConstant(graph_, inputs[scalar])
                                        : std::nullopt;
        if (value && term.operation.Is(kind))
          return std::pair(static_cast<float>(*value), other);
      }
      return std::nullopt;
    };
    for (Formula::Term& term : formula.terms) {
      const auto sum = split(term, BinaryKind::kAdd);
      const auto product =
          sum && sum->second >= formula.num_inputs
              ? split(formula.terms[sum->second - formula.num_inputs],
                      BinaryKind::kMul)
              : std::nullopt;
      if (product)
        term = {{.form = Operation::Form::kAffine,
                 .alpha = product->first,
                 .beta = sum->first},
                product->second,
                product->second};
    }
  }

  Graph& graph_;
  std::vector<Node*> nodes_;
  absl::flat_hash_map<const Node*, int> positions_;
};

}  // namespace

void FuseFormulas(Graph& graph) { FormulaFuser(graph).Run(); }

}  // namespace ortolan::onednn
