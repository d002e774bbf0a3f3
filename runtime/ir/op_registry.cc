#include "runtime/ir/op_registry.h"

namespace ortolan {

void OpRegistry::Add(std::string_view name, ParseFunction parse) {
  Add(kOnnxDomain, name, std::move(parse));
}

void OpRegistry::Add(std::string_view domain, std::string_view name,
                     ParseFunction parse, std::string_view signature) {
  definitions_[{std::string(domain), std::string(name)}] = {
      std::move(parse), std::string(signature)};
}

const OpDef* OpRegistry::Find(std::string_view domain,
                              std::string_view name) const {
  const auto found =
      definitions_.find({std::string(domain), std::string(name)});
  if (found != definitions_.end()) return &found->second;
  return base_ != nullptr ? base_->Find(domain, name) : nullptr;
}

}  // namespace ortolan
