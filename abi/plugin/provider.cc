#include "abi/plugin/provider.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abi/plugin/fused_node.h"
#include "abi/plugin/partition.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "backends/builtin_backends.h"

namespace ortolan::plugin {
namespace {

// Axes, shapes and the like, which parsing may read. Weights are not copied
// just to learn that a node is supported.
constexpr int64_t kMaxTrialConstantSize = 64;

// Earlier releases give the same name to fused nodes of different graphs, and
// then refuse the model.
constexpr int kFirstReleaseToFuseSubgraphs = 25;

}  // namespace

Provider::Provider(Host host, int host_release, const OrtLogger* logger,
                   SessionOptions options)
    : OrtEp{.ort_version_supported = kProviderApiVersion},
      host_(host),
      host_release_(host_release),
      logger_(logger),
      options_(std::move(options)) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph,
                     OrtEpGraphSupportInfo* support) noexcept {
    auto& provider = *static_cast<Provider*>(self);
    return provider.host_.Guard([&] { return provider.Claim(graph, support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes,
               size_t count, OrtNodeComputeInfo** out,
               OrtNode** /*context_nodes*/) noexcept {
    const auto& provider = *static_cast<Provider*>(self);
    return provider.host_.Guard(
        [&] { return provider.CompileAll(graphs, nodes, count, out); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes,
                               size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<FusedNode*>(nodes[i]);
  };
}

// A node is supported if a session can be made of it.
absl::Status Provider::CheckSupported(const GraphReader& reader,
                                      const OrtNode* node) const {
  ABSL_ASSIGN_OR_RETURN(const char* owner,
                        host_.Get<const char*>(&OrtApi::Node_GetEpName, node));
  if (owner != nullptr && *owner != '\0')
    return Unsupported(owner, " has taken it");
  ABSL_ASSIGN_OR_RETURN(const HostValues inputs, reader.Inputs(node));
  ABSL_ASSIGN_OR_RETURN(const HostValues outputs, reader.Outputs(node));
  ABSL_ASSIGN_OR_RETURN(ModelSpec model, reader.Model({node}, inputs, outputs,
                                                      kMaxTrialConstantSize));
  return Session::FromSpec(std::move(model), BuiltinBackends(),
                           {.backend = options_.backend,
                            .threads = 1,
                            .optimization = Optimization::kNone})
      .status();
}

absl::Status Provider::Claim(const OrtGraph* graph,
                             OrtEpGraphSupportInfo* support) {
  ABSL_ASSIGN_OR_RETURN(
      const auto* parent,
      host_.Get<const OrtNode*>(&OrtApi::Graph_GetParentNode, graph));
  if (parent != nullptr && host_release_ < kFirstReleaseToFuseSubgraphs)
    return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const GraphReader reader,
                        GraphReader::Create(host_, graph));
  ABSL_ASSIGN_OR_RETURN(input_shapes_, parent == nullptr
                                           ? reader.DeclaredInputShapes(graph)
                                           : InputShapes());

  std::vector<PartitionNode> nodes;
  absl::flat_hash_map<const OrtValueInfo*, int> producers;
  for (const OrtNode* node : reader.nodes()) {
    const absl::Status supported =
        CatchExceptions([&] { return CheckSupported(reader, node); });
    if (!supported.ok()) {
      ABSL_ASSIGN_OR_RETURN(const char* name, host_.Get<const char*>(
                                                  &OrtApi::Node_GetName, node));
      const std::string message =
          absl::StrCat(kProviderName, " leaves node \"", name,
                       "\" to others: ", supported.message());
      ABSL_RETURN_IF_ERROR(host_.Check(host_->Logger_LogMessage(
          logger_, ORT_LOGGING_LEVEL_INFO, message.c_str(), __FILE__, __LINE__,
          __func__)));
    }
    PartitionNode& entry = nodes.emplace_back(supported.ok());
    ABSL_ASSIGN_OR_RETURN(HostValues reads, reader.Inputs(node));
    ABSL_ASSIGN_OR_RETURN(const HostValues captures, reader.Captures(node));
    reads.insert(reads.end(), captures.begin(), captures.end());
    for (const OrtValueInfo* value : reads) {
      if (const auto found = producers.find(value); found != producers.end())
        entry.producers.push_back(found->second);
    }
    ABSL_ASSIGN_OR_RETURN(const HostValues outputs, reader.Outputs(node));
    for (const OrtValueInfo* value : outputs) {
      if (value != nullptr)
        producers[value] = static_cast<int>(nodes.size()) - 1;
    }
  }

  const OrtNodeFusionOptions fusion{
      .ort_version_supported = kProviderApiVersion,
      .drop_constant_initializers = true};
  for (const std::vector<int>& group : Partition(nodes)) {
    std::vector<const OrtNode*> members;
    for (const int position : group)
      members.push_back(reader.nodes()[position]);
    ABSL_RETURN_IF_ERROR(
        host_.Check(host_->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(
            support, members.data(), members.size(), &fusion)));
  }
  return absl::OkStatus();
}

absl::Status Provider::CompileAll(const OrtGraph** graphs,
                                  const OrtNode** nodes, size_t count,
                                  OrtNodeComputeInfo** out) const {
  std::vector<std::unique_ptr<FusedNode>> compiled(count);
  for (size_t i = 0; i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(compiled[i],
                          FusedNode::Compile(host_, graphs[i], nodes[i],
                                             input_shapes_, options_));
  }
  for (size_t i = 0; i < count; ++i) out[i] = compiled[i].release();
  return absl::OkStatus();
}

}  // namespace ortolan::plugin
