#include "abi/plugin/fused_node.h"

#include <algorithm>
#include <string>
#include <utility>

#include "abi/plugin/graph_reader.h"
#include "abi/plugin/provider.h"
#include "absl/memory/memory.h"
#include "backends/builtin_backends.h"

namespace ortolan::plugin {

absl::StatusOr<std::unique_ptr<FusedNode>> FusedNode::Compile(
    Host host, const OrtGraph* graph, const OrtNode* node,
    const InputShapes& shapes, const SessionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const GraphReader reader,
                        GraphReader::Create(host, graph));
  ABSL_ASSIGN_OR_RETURN(
      const HostValues inputs,
      host.List<const OrtValueInfo*>(&OrtApi::Graph_GetNumInputs,
                                     &OrtApi::Graph_GetInputs, graph));
  ABSL_ASSIGN_OR_RETURN(const HostValues outputs, reader.Outputs(node));
  ABSL_ASSIGN_OR_RETURN(ModelSpec model,
                        reader.Model(reader.nodes(), inputs, outputs));
  for (ValueSpec& input : model.graph.inputs) {
    const auto shape = shapes.find(input.name);
    if (shape == shapes.end()) continue;
    input.shape.emplace();
    for (const int64_t size : shape->second)
      input.shape->push_back({.size = size});
  }
  ABSL_ASSIGN_OR_RETURN(
      Session session,
      Session::FromSpec(std::move(model), BuiltinBackends(), options));

  ABSL_ASSIGN_OR_RETURN(const HostValues arguments, reader.Inputs(node));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                        reader.Names(arguments));
  std::vector<size_t> positions;
  for (const ValueSpec& input : session.inputs()) {
    const auto found = std::ranges::find(names, input.name);
    if (found == names.end())
      return Invalid("the fused node lacks input \"", input.name, "\"");
    positions.push_back(found - names.begin());
  }
  return absl::WrapUnique(
      new FusedNode(host, std::move(session), std::move(positions)));
}

FusedNode::FusedNode(Host host, Session session,
                     std::vector<size_t> input_positions)
    : OrtNodeComputeInfo{.ort_version_supported = kProviderApiVersion},
      host_(host),
      session_(std::move(session)),
      input_positions_(std::move(input_positions)) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*,
                   void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    const auto& node = *static_cast<const FusedNode*>(self);
    return node.host_.Guard([&] { return node.Run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
}

absl::Status FusedNode::Run(OrtKernelContext* context) const {
  std::vector<Value> inputs(input_positions_.size());
  std::vector<const Value*> feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(inputs[i], host_.Input(context, input_positions_[i]));
    feeds.push_back(&inputs[i]);
  }
  // The host gives memory only for a known shape, so results are copied there.
  std::vector<Value> results(session_.outputs().size());
  ABSL_RETURN_IF_ERROR(session_.RunInto(feeds, absl::MakeSpan(results)));
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& result = results[i].tensor();
    ABSL_ASSIGN_OR_RETURN(
        const Tensor output,
        host_.Output(context, i, result.type(), result.shape()));
    if (output.size() > 0) CopyElements(result, 0, output, 0, output.size());
  }
  return absl::OkStatus();
}

}  // namespace ortolan::plugin
