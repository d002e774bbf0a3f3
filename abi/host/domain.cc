#include "abi/host/domain.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "abi/host/slots.h"
#include "abi/objects/slot.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

using OverloadSets = std::map<std::pair<std::string, std::string>, OverloadSet>;

void CreateCustomOpDomain(std::string_view name, OrtCustomOpDomain*& out) {
  out = new OrtCustomOpDomain{
      std::string(name == "ai.onnx" ? kOnnxDomain : name),
      std::make_shared<std::vector<const OrtCustomOp*>>()};
}

// A client may still be filling the descriptor, so it is read later.
absl::Status CustomOpDomain_Add(OrtCustomOpDomain& domain,
                                const OrtCustomOp* op) {
  if (op == nullptr)
    return Invalid("a null descriptor cannot be added to domain \"",
                   domain.name, "\"");
  domain.ops->push_back(op);
  return absl::OkStatus();
}

void AddCustomOpDomain(OrtSessionOptions& options,
                       const OrtCustomOpDomain& domain) {
  for (const auto& added : options.custom_op_domains) {
    if (added->domain.ops == domain.ops) return;
  }
  options.custom_op_domains.push_back(std::make_shared<AddedDomain>(domain));
}

absl::Status AddOverload(Overload overload, OverloadSet& set) {
  for (const auto& other : set.overloads) {
    if (!AreDuplicates(other->descriptor, overload.descriptor)) continue;
    return Invalid("operator \"", overload.descriptor.name, "\" ",
                   overload.descriptor.Signature(), " duplicates ",
                   other->descriptor.Signature(), " from ", other->origin.label,
                   "; overloads must differ in types or opsets");
  }
  set.overloads.push_back(
      std::make_shared<const Overload>(std::move(overload)));
  return absl::OkStatus();
}

// The overloads that `registry` has already, but for those of a library that is
// being added again.
OverloadSet EarlierOverloads(const OpRegistry& registry,
                             const OverloadSets::key_type& key,
                             const Origin& origin) {
  const OpDef* definition = registry.Find(key.first, key.second);
  const auto* earlier =
      definition == nullptr ? nullptr : definition->parse.target<OverloadSet>();
  OverloadSet set = earlier == nullptr ? OverloadSet{} : *earlier;
  std::erase_if(set.overloads, [&](const auto& overload) {
    return origin.library != nullptr &&
           overload->origin.library == origin.library;
  });
  return set;
}

absl::Status AddDomain(const AddedDomain& added,
                       const std::shared_ptr<const HostSession>& session,
                       const OpRegistry& registry, OverloadSets& sets) {
  for (const OrtCustomOp* op : *added.domain.ops) {
    ABSL_ASSIGN_OR_RETURN(Descriptor descriptor, ReadDescriptor(op));
    const auto [entry, is_new] =
        sets.try_emplace({added.domain.name, descriptor.name});
    if (is_new)
      entry->second = EarlierOverloads(registry, entry->first, added.origin);
    ABSL_RETURN_IF_ERROR(AddOverload(
        {added.origin, std::move(descriptor), session}, entry->second));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AddCustomOps(const OrtSessionOptions& from,
                          const OrtLogger& logger, SessionOptions& to) {
  if (from.custom_op_domains.empty()) return absl::OkStatus();
  const auto session = std::make_shared<const HostSession>(
      from.api_base->GetApi(capi::kApiVersion), logger, from.config,
      SessionOptions{.backend = to.backend,
                     .precision = to.precision,
                     .threads = to.threads,
                     .optimization = to.optimization,
                     .denormals_as_zero = to.denormals_as_zero,
                     .memory = to.memory});
  OverloadSets sets;
  for (const auto& added : from.custom_op_domains) {
    if (const absl::Status status =
            AddDomain(*added, session, to.custom_ops, sets);
        !status.ok()) {
      return WithContext(absl::StrCat(added->origin.label, ", domain \"",
                                      added->domain.name, "\""),
                         status);
    }
  }
  for (auto& [key, set] : sets)
    to.custom_ops.Add(key.first, key.second, std::move(set));
  return absl::OkStatus();
}

void FillDomainSlots(capi::ApiTable& api) {
  ORTOLAN_SLOT(api, CreateCustomOpDomain);
  ORTOLAN_SLOT(api, CustomOpDomain_Add);
  ORTOLAN_SLOT(api, AddCustomOpDomain);
  ORTOLAN_RELEASE_SLOT(api, CustomOpDomain);
}

}  // namespace ortolan
