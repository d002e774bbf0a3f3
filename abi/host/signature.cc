#include "abi/host/signature.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <tuple>

#include "runtime/base/status.h"

namespace ortolan {
namespace {

using Arguments = absl::Span<const std::optional<ValueType>>;

absl::Status CheckArity(std::string_view side, const Parameters& parameters,
                        Arguments arguments) {
  const size_t fixed = parameters.list.size() - parameters.variadic();
  if (!parameters.variadic() && arguments.size() > fixed) {
    return Invalid("the node has ", arguments.size(), " ", side,
                   "s, but at most ", fixed, " are supported");
  }
  for (size_t i = 0; i < std::max(fixed, arguments.size()); ++i) {
    if (parameters.For(i).kind != Parameter::Kind::kOptional &&
        (i >= arguments.size() || !arguments[i])) {
      return Invalid(side, " ", i, " is missing, but it is required");
    }
  }
  const size_t rest = arguments.size() - std::min(fixed, arguments.size());
  if (parameters.variadic() &&
      rest < static_cast<size_t>(parameters.min_arity)) {
    return Invalid("the node has ", rest, " variadic ", side,
                   "s, but at least ", parameters.min_arity, " are required");
  }
  return absl::OkStatus();
}

absl::Status CheckInputTypes(const Parameters& parameters, Arguments inputs) {
  std::optional<DataType> variadic_type;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    const ValueType& type = *inputs[i];
    const Parameter& parameter = parameters.For(i);
    if (!type.is_tensor() || !type.known())
      return Invalid("input ", i, " is ", type,
                     ", but only tensors are supported");
    if (parameter.type != DataType::kUndefined &&
        parameter.type != type.element) {
      return Invalid("input ", i, " is ", type.element, ", but ",
                     parameter.type, " is required");
    }
    if (parameter.kind != Parameter::Kind::kVariadic || !parameters.homogeneous)
      continue;
    if (!variadic_type) variadic_type = type.element;
    if (*variadic_type != type.element) {
      return Invalid("input ", i, " is ", type.element,
                     ", but all variadic inputs must be ", *variadic_type,
                     " like the first");
    }
  }
  return absl::OkStatus();
}

bool OutputsAreAsDeclared(const Descriptor& descriptor, const NodeTypes& node) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const DataType type = descriptor.outputs.For(i).type;
    if (node.outputs[i] && node.outputs[i]->known() &&
        type != DataType::kUndefined && type != node.outputs[i]->element)
      return false;
  }
  return true;
}

// The type that the arguments of all untyped inputs share, if they do.
DataType SharedUntypedInput(const Descriptor& descriptor,
                            const NodeTypes& node) {
  DataType shared = DataType::kUndefined;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i] ||
        descriptor.inputs.For(i).type != DataType::kUndefined)
      continue;
    if (shared != DataType::kUndefined && shared != node.inputs[i]->element)
      return DataType::kUndefined;
    shared = node.inputs[i]->element;
  }
  return shared;
}

}  // namespace

absl::Status CheckNode(const Descriptor& descriptor, const NodeTypes& node) {
  if (!descriptor.runs_on_cpu()) {
    return Invalid("it is for the provider \"", descriptor.provider,
                   "\", but only CPUExecutionProvider is supported");
  }
  if (node.opset < descriptor.first_opset ||
      node.opset > descriptor.last_opset) {
    return Invalid("the model imports opset ", node.opset, " of its domain");
  }
  ABSL_RETURN_IF_ERROR(CheckArity("input", descriptor.inputs, node.inputs));
  ABSL_RETURN_IF_ERROR(CheckArity("output", descriptor.outputs, node.outputs));
  return CheckInputTypes(descriptor.inputs, node.inputs);
}

bool FitsWorse(const Descriptor& a, const Descriptor& b,
               const NodeTypes& node) {
  const auto fit = [&](const Descriptor& descriptor) {
    return std::tuple(descriptor.first_opset,
                      OutputsAreAsDeclared(descriptor, node),
                      -descriptor.inputs.CountUntyped());
  };
  return fit(a) < fit(b);
}

absl::StatusOr<std::vector<DataType>> OutputTypes(
    const Descriptor& descriptor, const NodeTypes& node,
    absl::Span<const DataType> inferred) {
  const DataType shared = SharedUntypedInput(descriptor, node);
  // Such a kernel writes its input's type whatever the model declares, unless
  // its shape function says otherwise.
  const bool awaits_inference =
      descriptor.callbacks.InferOutputShapeFn != nullptr && inferred.empty();
  const bool follows_input =
      descriptor.inputs.CountUntyped() == 1 && !awaits_inference;

  std::vector<DataType> types(node.outputs.size(), DataType::kUndefined);
  for (size_t i = 0; i < types.size(); ++i) {
    if (!node.outputs[i]) continue;
    const Parameter& parameter = descriptor.outputs.For(i);
    const bool mixed = parameter.kind == Parameter::Kind::kVariadic &&
                       !descriptor.outputs.homogeneous;
    for (const DataType candidate :
         {parameter.type,
          i < inferred.size() ? inferred[i] : DataType::kUndefined,
          follows_input && !mixed ? shared : DataType::kUndefined,
          node.outputs[i]->element, shared}) {
      if (types[i] == DataType::kUndefined) types[i] = candidate;
    }
    if (types[i] == DataType::kUndefined) {
      return Invalid("the type of output ", i,
                     " follows from neither the descriptor nor the inputs, so "
                     "the model must declare it");
    }
    if (node.outputs[i]->known() && *node.outputs[i] != ValueType(types[i])) {
      return Invalid("the model declares output ", i, " as ", *node.outputs[i],
                     ", but the operator gives ", ValueType(types[i]));
    }
  }
  return types;
}

}  // namespace ortolan
