#include "runtime/backend/backend.h"

#include <utility>

#include "absl/strings/str_join.h"

namespace ortolan {

absl::Status KernelRequest::RequireType(int i, DataType wanted) const {
  if (!has_input(i) || type(i) == wanted) return absl::OkStatus();
  return Unsupported("input ", i, " is ", type(i), ", not ", wanted);
}

void BackendRegistry::Add(std::string name, Factory factory,
                          std::string fallback) {
  entries_[std::move(name)] = {std::move(factory), std::move(fallback)};
}

std::vector<std::string> BackendRegistry::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<BackendRegistry::Instance>>
BackendRegistry::Instantiate(std::string_view name,
                             const BackendOptions& options) const {
  std::vector<Instance> chain;
  do {
    const auto found = entries_.find(name);
    if (found == entries_.end())
      return Invalid("unknown backend \"", name, "\"; the known ones are ",
                     absl::StrJoin(names(), ", "));
    if (chain.size() == entries_.size())
      return Invalid("backend \"", name, "\" falls back to itself");
    chain.push_back({found->first, found->second.factory(options)});
    name = found->second.fallback;
  } while (!name.empty());
  return chain;
}

}  // namespace ortolan
