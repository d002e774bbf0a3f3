#ifndef ORTOLAN_ABI_PLUGIN_FUSED_NODE_H_
#define ORTOLAN_ABI_PLUGIN_FUSED_NODE_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "abi/plugin/graph_reader.h"
#include "abi/plugin/host.h"
#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"
#include "runtime/session/session.h"

namespace ortolan::plugin {

// A part of the host's graph, compiled into a session of ours.
class FusedNode : public OrtNodeComputeInfo {
 public:
  // `node` stands for `graph` in the host's graph. Every run has `shapes`.
  static absl::StatusOr<std::unique_ptr<FusedNode>> Compile(
      Host host, const OrtGraph* graph, const OrtNode* node,
      const InputShapes& shapes, const SessionOptions& options);

 private:
  FusedNode(Host host, Session session, std::vector<size_t> input_positions);

  absl::Status Run(OrtKernelContext* context) const;

  Host host_;
  Session session_;
  // Where each of the session's inputs is among the node's.
  std::vector<size_t> input_positions_;
};

}  // namespace ortolan::plugin

#endif  // ORTOLAN_ABI_PLUGIN_FUSED_NODE_H_
