// A plugin's operator as a node of the graph.

#ifndef ORTOLAN_ABI_HOST_CUSTOM_OP_H_
#define ORTOLAN_ABI_HOST_CUSTOM_OP_H_

#include <memory>
#include <string>
#include <vector>

#include "abi/host/descriptor.h"
#include "abi/host/kernel_info.h"
#include "absl/status/statusor.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {

// Where a descriptor comes from.
struct Origin {
  // Starts each message, as in `custom-op library "libops.so"`.
  std::string label = "the client's own code";
  // Keeps the library loaded. Null for the client's own code.
  std::shared_ptr<void> library;
};

struct Overload {
  Origin origin;
  Descriptor descriptor;
  std::shared_ptr<const HostSession> session;
};

// The parse function of the descriptors that share a domain and a name.
struct OverloadSet {
  absl::StatusOr<OpPtr> operator()(ParseContext& context) const;

  std::vector<std::shared_ptr<const Overload>> overloads;
};

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_CUSTOM_OP_H_
