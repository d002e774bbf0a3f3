#include "runtime/session/save_optimized.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runtime/base/status.h"
#include "runtime/import/build_graph.h"
#include "runtime/import/node_order.h"
#include "runtime/passes/optimize.h"
#include "runtime/session/setup.h"

namespace ortolan {
namespace {

using Names = absl::flat_hash_set<std::string>;
using Constants = absl::flat_hash_map<std::string, Tensor>;

Names NamesOf(const auto& values) {
  Names names;
  for (const auto& value : values) names.insert(value.name);
  return names;
}

// Before IR version 4 each initializer was listed as an input, though none
// could be overridden.
void UnlistInitializers(ModelSpec& model) {
  if (model.ir_version >= 4) return;
  model.ir_version = 4;
  const Names initializers = NamesOf(model.graph.initializers);
  std::erase_if(model.graph.inputs, [&](const ValueSpec& input) {
    return initializers.contains(input.name);
  });
}

// The nodes that depend on no input, with those of their results that the rest
// of the graph reads as outputs. Positions then identify the results, as names
// could not once functions are inlined.
GraphSpec ConstantPart(const GraphSpec& graph) {
  GraphSpec part;
  const Names inputs = NamesOf(graph.inputs);
  for (const NamedTensor& initializer : graph.initializers) {
    if (!inputs.contains(initializer.name))
      part.initializers.push_back(initializer);
  }
  Names constant = NamesOf(part.initializers);
  Names unread;
  const auto read = [&](std::string_view name) {
    if (unread.erase(name) > 0)
      part.outputs.push_back({.name = std::string(name)});
  };
  for (const NodeSpec& node : graph.nodes) {
    if (SubgraphsOf(node).empty() &&
        std::ranges::all_of(node.inputs, [&](const std::string& name) {
          return name.empty() || constant.contains(name);
        })) {
      part.nodes.push_back(node);
      constant.insert(node.outputs.begin(), node.outputs.end());
      unread.insert(node.outputs.begin(), node.outputs.end());
      unread.erase("");
    } else {
      std::ranges::for_each(NamesRead(node), read);
    }
  }
  for (const ValueSpec& output : graph.outputs) read(output.name);
  // Custom operators may take their types from declarations.
  part.intermediates = graph.intermediates;
  std::ranges::copy(graph.outputs, std::back_inserter(part.intermediates));
  return part;
}

absl::StatusOr<Constants> FoldConstants(const ModelSpec& model,
                                        const BackendRegistry& backends,
                                        const SessionOptions& options) {
  ModelSpec part{.ir_version = model.ir_version,
                 .opsets = model.opsets,
                 .graph = ConstantPart(model.graph),
                 .functions = model.functions};
  Constants constants;
  if (part.graph.outputs.empty()) return constants;
  SessionOptions exact = options;
  exact.precision = "f32";
  const OpRegistry ops = SessionOps(exact);
  ABSL_ASSIGN_OR_RETURN(const BackendChain chain,
                        MakeBackends(backends, exact));
  ABSL_ASSIGN_OR_RETURN(BuiltModel built, BuildGraph(std::move(part), ops));
  ABSL_RETURN_IF_ERROR(Optimize(built.graph, chain, Optimization::kPortable));
  for (size_t i = 0; i < built.outputs.size(); ++i) {
    const Tensor* tensor = built.graph.constant(built.graph.outputs()[i]);
    if (tensor != nullptr && built.outputs[i].type.is_tensor())
      constants[built.outputs[i].name] = *tensor;
  }
  return constants;
}

// Keeps what the outputs need, with `constants` in place of their nodes.
void Prune(const Constants& constants, GraphSpec& graph) {
  Names needed = NamesOf(graph.outputs);
  std::vector<NodeSpec> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::any_of(node->outputs, [&](const std::string& name) {
          return needed.contains(name) && !constants.contains(name);
        })) {
      for (std::string_view name : NamesRead(*node)) {
        if (!name.empty()) needed.emplace(name);
      }
      kept.push_back(std::move(*node));
      continue;
    }
    for (const std::string& name : node->outputs) {
      if (needed.contains(name))
        graph.initializers.push_back({name, constants.at(name)});
    }
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()),
                     std::make_move_iterator(kept.rend()));
  needed.merge(NamesOf(graph.inputs));
  const auto unneeded = [&](const auto& value) {
    return !needed.contains(value.name);
  };
  std::erase_if(graph.initializers, unneeded);
  std::erase_if(graph.intermediates, unneeded);
}

absl::Status SortNodes(GraphSpec& graph) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<const NodeSpec*> order,
                        OrderNodes(graph));
  std::vector<NodeSpec> sorted;
  for (const NodeSpec* node : order) sorted.push_back(*node);
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace

absl::Status SaveOptimizedModel(ModelSpec model,
                                const BackendRegistry& backends,
                                const SessionOptions& options,
                                const std::string& path,
                                const SaveOptions& save) {
  return CatchExceptions([&]() -> absl::Status {
    const MemoryScope memory(&options.memory);
    UnlistInitializers(model);
    FixDimensions(options, model.graph);
    ABSL_RETURN_IF_ERROR(SortNodes(model.graph));
    if (options.optimization != Optimization::kNone) {
      ABSL_ASSIGN_OR_RETURN(const Constants constants,
                            FoldConstants(model, backends, options));
      Prune(constants, model.graph);
    }
    return SaveModelFile(model, path, save);
  });
}

}  // namespace ortolan
