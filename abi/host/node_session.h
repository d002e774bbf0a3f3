#ifndef ORTOLAN_ABI_HOST_NODE_SESSION_H_
#define ORTOLAN_ABI_HOST_NODE_SESSION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/ir/model_spec.h"
#include "runtime/session/session.h"

namespace ortolan {

// Which arguments a node has.
struct NodeArguments {
  friend bool operator==(const NodeArguments&, const NodeArguments&) = default;

  // Unknown for an omitted one.
  std::vector<ValueType> inputs;
  std::vector<bool> outputs;
};

// A session on the built-in backends that runs one operator, at any shape. Its
// inputs and outputs are the arguments that are present, in order. `node` needs
// no names.
absl::StatusOr<Session> MakeNodeSession(NodeSpec node, int opset,
                                        const NodeArguments& arguments,
                                        const SessionOptions& options);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_NODE_SESSION_H_
