#include "runtime/import/signature.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

using Parameter = Signature::Parameter;

const Parameter* ParameterAt(const std::vector<Parameter>& parameters,
                             size_t index) {
  if (index < parameters.size()) return &parameters[index];
  return !parameters.empty() && parameters.back().variadic ? &parameters.back()
                                                           : nullptr;
}

absl::Status CheckAllowed(std::string_view role, int index,
                          const Parameter& parameter, ValueType type,
                          const std::vector<ValueType>& allowed) {
  if (absl::c_linear_search(allowed, type)) return absl::OkStatus();
  return Invalid(role, " ", index, " \"", parameter.name, "\" is ", type,
                 ", but must be ", allowed.size() > 1 ? "one of " : "",
                 absl::StrJoin(allowed, ", "));
}

absl::StatusOr<std::vector<ValueType>> ParseTypes(std::string_view text) {
  std::vector<ValueType> types;
  for (std::string_view name : absl::StrSplit(text, '|')) {
    const std::optional<ValueType> type = ValueType::Parse(name);
    if (!type)
      return absl::InternalError(
          absl::StrCat("its signature names the unknown type \"", name, "\""));
    types.push_back(*type);
  }
  return types;
}

}  // namespace

absl::StatusOr<Signature> Signature::Parse(std::string_view text) {
  Signature signature;
  const std::vector<std::string> sections =
      absl::StrSplit(absl::StrReplaceAll(text, {{" ", ""}}), ';');
  std::map<std::string, int, std::less<>> variables;
  for (size_t i = 1; i < sections.size(); ++i) {
    const std::pair<std::string, std::string> definition =
        absl::StrSplit(sections[i], '=');
    variables[definition.first] = static_cast<int>(signature.variables.size());
    ABSL_ASSIGN_OR_RETURN(signature.variables.emplace_back(),
                          ParseTypes(definition.second));
  }
  const auto parse_list =
      [&](std::string_view list,
          std::vector<Parameter>& parameters) -> absl::Status {
    for (std::string_view item : absl::StrSplit(list, ',', absl::SkipEmpty())) {
      std::pair<std::string_view, std::string_view> parts =
          absl::StrSplit(item, ':');
      Parameter& parameter = parameters.emplace_back();
      parameter.optional = absl::ConsumeSuffix(&parts.first, "?");
      parameter.variadic = absl::ConsumeSuffix(&parts.first, "*");
      parameter.name = parts.first;
      const auto variable = variables.find(parts.second);
      parameter.variable = variable != variables.end()
                               ? variable->second
                               : static_cast<int>(signature.variables.size());
      if (variable != variables.end()) continue;
      ABSL_ASSIGN_OR_RETURN(signature.variables.emplace_back(),
                            ParseTypes(parts.second));
    }
    return absl::OkStatus();
  };
  const std::pair<std::string_view, std::string_view> lists =
      absl::StrSplit(sections[0], "->");
  ABSL_RETURN_IF_ERROR(parse_list(lists.first, signature.inputs));
  ABSL_RETURN_IF_ERROR(parse_list(lists.second, signature.outputs));
  return signature;
}

absl::StatusOr<std::vector<ValueType>> Signature::Apply(
    absl::Span<const ValueType> input_types, int num_outputs) const {
  size_t slots = inputs.size();
  if (!inputs.empty() && inputs.back().variadic)
    slots += inputs.back().least_count - 1;
  // The first input that binds each variable.
  std::vector<int> binders(variables.size(), -1);
  for (int i = 0; i < static_cast<int>(std::max(slots, input_types.size()));
       ++i) {
    const Parameter* parameter = ParameterAt(inputs, i);
    if (parameter == nullptr)
      return Invalid("it has ", input_types.size(),
                     " inputs, but takes at most ", inputs.size());
    if (i >= std::ssize(input_types) || !input_types[i].known()) {
      if (parameter->optional) continue;
      return Invalid("input ", i, " \"", parameter->name, "\" is missing");
    }
    ABSL_RETURN_IF_ERROR(CheckAllowed("input", i, *parameter, input_types[i],
                                      variables[parameter->variable]));
    if (!parameter->homogeneous) continue;
    int& binder = binders[parameter->variable];
    if (binder < 0) binder = i;
    if (input_types[binder] != input_types[i]) {
      return Invalid("input ", i, " \"", parameter->name, "\" is ",
                     input_types[i], ", but must be ", input_types[binder],
                     " to match input ", binder);
    }
  }

  std::vector<ValueType> output_types(num_outputs);
  for (int i = 0; i < num_outputs; ++i) {
    const Parameter* parameter = ParameterAt(outputs, i);
    if (parameter == nullptr)
      return Invalid("it has ", num_outputs, " outputs, but gives at most ",
                     outputs.size());
    if (!parameter->homogeneous) continue;
    if (const int binder = binders[parameter->variable]; binder >= 0) {
      output_types[i] = input_types[binder];
    } else if (variables[parameter->variable].size() == 1) {
      output_types[i] = variables[parameter->variable][0];
    }
  }
  return output_types;
}

absl::Status Signature::CheckOutput(int index, ValueType type) const {
  const Parameter& parameter = *ParameterAt(outputs, index);
  return CheckAllowed("output", index, parameter, type,
                      variables[parameter.variable]);
}

bool Signature::RequiresOutput(int index) const {
  const Parameter* parameter = ParameterAt(outputs, index);
  return parameter != nullptr && !parameter->optional;
}

int Signature::LeastOutputs() const {
  int count = static_cast<int>(outputs.size());
  while (count > 0 && outputs[count - 1].optional) --count;
  return count;
}

}  // namespace ortolan
