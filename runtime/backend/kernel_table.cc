#include "runtime/backend/kernel_table.h"

#include <utility>

namespace ortolan {

void KernelTable::AddFactory(std::type_index type, Factory factory) {
  factories_[type].push_back(std::move(factory));
}

absl::StatusOr<Kernel> KernelTable::Create(const KernelRequest& request) const {
  const Op& op = *request.node().op;
  const auto found = factories_.find(typeid(op));
  if (found == factories_.end())
    return Unsupported("no kernel for this operator");
  absl::StatusOr<Kernel> kernel;
  for (const Factory& factory : found->second) {
    kernel = factory(request);
    if (!absl::IsUnimplemented(kernel.status())) break;
  }
  return kernel;
}

}  // namespace ortolan
