#include "runtime/import/scope.h"

#include <utility>

#include "runtime/base/status.h"

namespace ortolan {

void Captures::AddSubgraph(std::shared_ptr<Graph> subgraph) {
  inner_values_.clear();
  for (ValueId value : values_)
    inner_values_[value] =
        subgraph->AddInput(outer_.value(value).type, outer_.value(value).name);
  subgraphs_.push_back(std::move(subgraph));
}

ValueId Captures::Capture(ValueId outer_value) {
  if (outer_value == kNoValue) return kNoValue;
  const auto [entry, added] = inner_values_.try_emplace(outer_value);
  if (!added) return entry->second;
  const ValueInfo& info = outer_.value(outer_value);
  if (info.constant)
    return entry->second =
               subgraphs_.back()->AddConstant(*info.constant, info.name);
  values_.push_back(outer_value);
  for (const std::shared_ptr<Graph>& subgraph : subgraphs_)
    entry->second = subgraph->AddInput(info.type, info.name);
  return entry->second;
}

absl::Status Scope::Define(std::string_view name, ValueId value) {
  if (name.empty() || values.emplace(name, value).second)
    return absl::OkStatus();
  return Invalid("value \"", name, "\" is defined twice");
}

absl::StatusOr<ValueId> Scope::Find(std::string_view name) {
  if (const auto found = values.find(name); found != values.end())
    return found->second;
  if (outer == nullptr)
    return Invalid("value \"", name,
                   "\" is not defined by any node, input or initializer");
  ABSL_ASSIGN_OR_RETURN(const ValueId value, outer->Find(name));
  return captures->Capture(value);
}

}  // namespace ortolan
