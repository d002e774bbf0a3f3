#include "runtime/passes/fold_constants.h"

#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "runtime/exec/evaluate.h"

namespace ortolan {

absl::Status ConstantFolder::Fold(Graph& graph, bool deferred) {
  graph.Sort();
  for (const Node* node : graph.nodes()) {
    if (node->op == nullptr) continue;
    const OpTraits traits = node->op->traits();
    if (!traits.pure || traits.late_outputs || !node->subgraphs.empty() ||
        (traits.defer_folding && !deferred))
      continue;
    if (!absl::c_all_of(node->inputs, [&](ValueId id) {
          return id == kNoValue || graph.constant(id) != nullptr;
        }))
      continue;
    const absl::Status status =
        CatchExceptions([&] { return FoldNode(graph, *node); });
    if (absl::IsResourceExhausted(status))
      return WithContext(node->Label(), status);
  }
  graph.Sort();
  return absl::OkStatus();
}

absl::Status ConstantFolder::FoldNode(Graph& graph, const Node& node) {
  std::vector<Value> values(node.inputs.size() + node.outputs.size());
  Value* next = values.data();
  std::vector<const Value*> inputs;
  std::vector<Value*> outputs;
  int64_t elements_in = 0;
  for (ValueId id : node.inputs) {
    inputs.push_back(id == kNoValue ? nullptr
                                    : &(*next++ = *graph.constant(id)));
    if (id != kNoValue) elements_in += graph.constant(id)->size();
  }
  for (ValueId id : node.outputs)
    outputs.push_back(id == kNoValue
                          ? nullptr
                          : &(*next++ = UnshapedOutput(graph.value(id).type)));
  InferContext context(inputs, outputs);
  ABSL_RETURN_IF_ERROR(node.op->Infer(context));

  int64_t growth = 0;
  for (const Value* output : outputs) {
    if (output == nullptr) continue;
    const Tensor& tensor = output->tensor();
    growth = SaturatingAdd(growth,
                           std::max<int64_t>(tensor.size() - elements_in, 0) *
                               ElementSize(tensor.type()));
  }
  // Joining a constant to itself grows the model with every node, so what is
  // read twice counts as growth too.
  for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
    if (*input != kNoValue && graph.sole_consumer(*input) == nullptr &&
        node.inputs.size() > 1 && !node.op->traits().view) {
      growth = SaturatingAdd(
          growth,
          std::min(
              graph.constant(*input)->byte_size(),
              outputs[0] == nullptr ? 0 : outputs[0]->tensor().byte_size()));
    }
  }
  if (growth > kMaxNodeGrowth || growth_ + growth > kMaxGrowth)
    return absl::OkStatus();
  growth_ += growth;

  {
    ABSL_ASSIGN_OR_RETURN(const ChosenKernel chosen,
                          backends_.Choose(graph, node));
    ABSL_RETURN_IF_ERROR(Evaluate(node.op->traits(), chosen.kernel, inputs,
                                  outputs, backends_.options().threads));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    graph.ReplaceUses(node.outputs[i],
                      graph.AddConstant(outputs[i]->tensor(),
                                        graph.value(node.outputs[i]).name));
  }
  return absl::OkStatus();
}

}  // namespace ortolan
