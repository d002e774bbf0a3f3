#include "abi/host/node_session.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/builtin_backends.h"

namespace ortolan {

absl::StatusOr<Session> MakeNodeSession(NodeSpec node, int opset,
                                        const NodeArguments& arguments,
                                        const SessionOptions& options) {
  ModelSpec model{.ir_version = 10, .opsets = {{node.domain, opset}}};
  for (const ValueType& type : arguments.inputs) {
    node.inputs.push_back(
        type.known() ? absl::StrCat("input_", node.inputs.size()) : "");
    if (type.known()) model.graph.inputs.push_back({node.inputs.back(), type});
  }
  for (const bool present : arguments.outputs) {
    node.outputs.push_back(
        present ? absl::StrCat("output_", node.outputs.size()) : "");
    if (present) model.graph.outputs.push_back({node.outputs.back()});
  }
  model.graph.nodes.push_back(std::move(node));
  return Session::FromSpec(std::move(model), BuiltinBackends(), options);
}

}  // namespace ortolan
