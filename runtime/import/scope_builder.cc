#include "runtime/import/scope_builder.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "runtime/base/status.h"
#include "runtime/import/node_order.h"
#include "runtime/import/node_parser.h"
#include "runtime/import/schemas.h"
#include "runtime/import/survey.h"

namespace ortolan {
namespace {

// A reference to an argument that the call leaves out counts as no attribute.
NodeSpec BindAttributes(NodeSpec node, const Attributes& arguments) {
  for (auto entry = node.attributes.begin(); entry != node.attributes.end();) {
    const auto* reference = std::get_if<AttributeReference>(&entry->second);
    const auto argument = reference != nullptr ? arguments.find(reference->name)
                                               : arguments.end();
    const bool unbound = reference != nullptr && argument == arguments.end();
    if (argument != arguments.end()) entry->second = argument->second;
    entry = unbound ? node.attributes.erase(entry) : std::next(entry);
  }
  return node;
}

absl::Status CheckAttributeNames(const NodeSpec& node,
                                 const Signature& signature) {
  if (!signature.lists_attributes) return absl::OkStatus();
  for (const std::string& name : signature.required_attributes) {
    if (!node.attributes.contains(name))
      return Invalid("attribute \"", name, "\" is missing");
  }
  for (const auto& [name, attribute] : node.attributes) {
    if (!signature.attributes.contains(name) && !name.starts_with("__")) {
      return Invalid("version ", signature.since_version,
                     " of the operator has no attribute \"", name, "\"");
    }
  }
  return absl::OkStatus();
}

// Kernels may count on their required outputs, used or not.
void NameRequiredOutputs(const Signature& signature,
                         std::vector<std::string>& outputs) {
  while (outputs.size() > signature.outputs.size() &&
         !signature.RequiresOutput(std::ssize(outputs) - 1) &&
         outputs.back().empty())
    outputs.pop_back();
  if (std::ssize(outputs) < signature.LeastOutputs())
    outputs.resize(signature.LeastOutputs());
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (outputs[i].empty() && signature.RequiresOutput(i))
      outputs[i] = "(unused)";
  }
}

}  // namespace

absl::StatusOr<std::vector<ValueId>> ScopeBuilder::BuildBody(
    const GraphSpec& body, Scope& scope) {
  if (scope.depth > kMaxNesting)
    return Invalid("subgraphs and functions nest deeper than the limit of ",
                   kMaxNesting);
  absl::flat_hash_set<std::string_view> inputs;
  for (const auto& [name, value] : scope.values) inputs.insert(name);
  for (const NamedTensor& initializer : body.initializers) {
    if (inputs.contains(initializer.name)) continue;
    ABSL_RETURN_IF_ERROR(scope.Define(
        initializer.name,
        scope.graph.AddConstant(initializer.tensor, initializer.name)));
  }
  for (const std::vector<ValueSpec>* values :
       {&body.inputs, &body.intermediates, &body.outputs}) {
    for (const ValueSpec& value : *values) {
      if (value.type.known()) scope.declarations[value.name] = &value;
    }
  }

  ABSL_ASSIGN_OR_RETURN(const std::vector<const NodeSpec*> order,
                        OrderNodes(body));
  for (const NodeSpec* node : order) {
    if (absl::Status status = BuildNamedNode(*node, scope); !status.ok())
      return WithContext(LabelOf(*node), status);
  }

  std::vector<ValueId> outputs;
  for (const ValueSpec& output : body.outputs) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), scope.Find(output.name));
  }
  return outputs;
}

absl::Status ScopeBuilder::BuildNamedNode(const NodeSpec& node, Scope& scope) {
  std::vector<ValueId> inputs(node.inputs.size(), kNoValue);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    ABSL_ASSIGN_OR_RETURN(inputs[i], scope.Find(node.inputs[i]));
  }
  NodeSpec bound = BindAttributes(node, scope.arguments);
  bound.name = scope.prefix + NameOf(node);
  ABSL_ASSIGN_OR_RETURN(
      std::vector<ValueId> outputs,
      BuildNode(std::move(bound), std::move(inputs), scope.opsets, scope));
  outputs.resize(node.outputs.size(), kNoValue);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == kNoValue && !node.outputs[i].empty())
      return Invalid("it does not give output ", i, " \"", node.outputs[i],
                     "\"");
    ABSL_RETURN_IF_ERROR(scope.Define(node.outputs[i], outputs[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ValueId>> ScopeBuilder::BuildNode(
    NodeSpec node, std::vector<ValueId> inputs, const Opsets& opsets,
    Scope& scope) {
  // The survey cannot see how the standard's operators expand.
  if (++node_count_ > 2 * kMaxNodes)
    return Invalid("the model expands beyond the limit of ", kMaxNodes,
                   " nodes");
  ABSL_ASSIGN_OR_RETURN(const ResolvedOperator* resolved,
                        resolver_.Resolve(node, opsets));
  if (resolved->function != nullptr)
    return Inline(*resolved->function, node, inputs, scope);

  std::vector<ValueType> input_types;
  std::vector<ValueType> output_types(node.outputs.size());
  if (const std::optional<Signature>& signature = resolved->signature) {
    while (!inputs.empty() && inputs.back() == kNoValue) inputs.pop_back();
    for (ValueId input : inputs)
      input_types.push_back(input == kNoValue ? ValueType()
                                              : scope.graph.value(input).type);
    NameRequiredOutputs(*signature, node.outputs);
    ABSL_RETURN_IF_ERROR(CheckAttributeNames(node, *signature));
    ABSL_ASSIGN_OR_RETURN(
        output_types, signature->Apply(input_types, std::ssize(node.outputs)));
  }
  if (resolved->definition != nullptr)
    return ParseNode(node, *resolved, std::move(inputs),
                     std::move(output_types), *this, scope);

  node.attributes.insert(resolved->signature->defaults.begin(),
                         resolved->signature->defaults.end());
  node.inputs.assign(inputs.size(), "");
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != kNoValue) node.inputs[i] = absl::StrCat("input", i);
  }
  ABSL_ASSIGN_OR_RETURN(FunctionSpec function,
                        StandardFunction(node, resolved->opset, input_types));
  // These bodies leave out the optional outputs that the node does not ask for.
  for (size_t i = 0; i < function.body.outputs.size(); ++i) {
    if (i >= node.outputs.size() || node.outputs[i].empty())
      function.body.outputs[i] = function.body.outputs[0];
  }
  return Inline(function, node, inputs, scope);
}

absl::StatusOr<std::vector<ValueId>> ScopeBuilder::Inline(
    const FunctionSpec& function, const NodeSpec& call,
    const std::vector<ValueId>& inputs, Scope& scope) {
  const GraphSpec& body = function.body;
  if (inputs.size() > body.inputs.size())
    return Invalid("it has ", inputs.size(), " inputs, but takes at most ",
                   body.inputs.size());
  Attributes arguments = call.attributes;
  arguments.insert(function.defaults.begin(), function.defaults.end());
  Scope inner{.graph = scope.graph,
              .opsets = function.opsets,
              .arguments = arguments,
              .prefix = call.name + "/",
              .depth = scope.depth + 1};
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    ABSL_RETURN_IF_ERROR(inner.Define(
        body.inputs[i].name, i < inputs.size() ? inputs[i] : kNoValue));
  }
  return BuildBody(body, inner);
}

}  // namespace ortolan
