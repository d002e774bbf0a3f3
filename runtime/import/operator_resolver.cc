#include "runtime/import/operator_resolver.h"

#include <utility>

#include "runtime/base/status.h"
#include "runtime/import/schemas.h"

namespace ortolan {
namespace {

std::string_view DisplayDomain(const std::string& domain) {
  return domain.empty() ? "ai.onnx" : std::string_view(domain);
}

}  // namespace

OperatorResolver::OperatorResolver(const ModelSpec& model,
                                   const OpRegistry& registry)
    : model_(model), registry_(registry) {
  for (const FunctionSpec& function : model.functions)
    functions_[{function.domain, function.name, function.overload}] = &function;
}

absl::StatusOr<const ResolvedOperator*> OperatorResolver::Resolve(
    const NodeSpec& node, const Opsets& opsets) {
  // ONNX Runtime lets a model use a domain that it does not import.
  int opset = NewestOpset(node.domain).value_or(1);
  for (const Opsets* imports : {&model_.opsets, &opsets}) {
    if (const auto found = imports->find(node.domain); found != imports->end())
      opset = found->second;
  }
  std::pair<Name, int> key = {{node.domain, node.op_type, node.overload},
                              opset};
  auto found = resolved_.find(key);
  if (found == resolved_.end()) {
    ABSL_ASSIGN_OR_RETURN(ResolvedOperator resolved, LookUp(node, opset));
    found = resolved_.emplace(std::move(key), std::move(resolved)).first;
  }
  return &found->second;
}

absl::StatusOr<ResolvedOperator> OperatorResolver::LookUp(const NodeSpec& node,
                                                          int opset) const {
  const std::optional<int> newest = NewestOpset(node.domain);
  if (newest && opset > *newest) {
    return Invalid("the model uses opset ", opset, " of ",
                   DisplayDomain(node.domain), ", but the newest supported is ",
                   *newest);
  }
  ResolvedOperator resolved{
      .opset = opset, .definition = registry_.Find(node.domain, node.op_type)};
  if (resolved.definition == nullptr) {
    if (const auto found =
            functions_.find({node.domain, node.op_type, node.overload});
        found != functions_.end()) {
      resolved.function = found->second;
      return resolved;
    }
  }
  if (newest)
    resolved.signature = StandardSignature(node.domain, node.op_type, opset);
  if (resolved.signature) {
    if (resolved.definition != nullptr || resolved.signature->has_function_body)
      return resolved;
  } else if (resolved.definition != nullptr &&
             !resolved.definition->signature.empty()) {
    ABSL_ASSIGN_OR_RETURN(resolved.signature,
                          Signature::Parse(resolved.definition->signature));
    return resolved;
  } else if (newest && StandardSignature(node.domain, node.op_type, *newest)) {
    return Unsupported(node.op_type, " (", DisplayDomain(node.domain),
                       " has it only after the model's opset ", opset, ")");
  } else if (resolved.definition != nullptr) {
    return resolved;
  }
  return Unsupported(node.op_type, " (", DisplayDomain(node.domain), ", opset ",
                     opset, ")");
}

}  // namespace ortolan
