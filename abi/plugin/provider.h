#ifndef ORTOLAN_ABI_PLUGIN_PROVIDER_H_
#define ORTOLAN_ABI_PLUGIN_PROVIDER_H_

#include <cstddef>
#include <cstdint>

#include "abi/plugin/graph_reader.h"
#include "abi/plugin/host.h"
#include "absl/status/status.h"
#include "onnxruntime_c_api.h"
#include "runtime/session/session.h"

namespace ortolan::plugin {

inline constexpr char kProviderName[] = "OrtolanExecutionProvider";
// The first in which a plugin can compile graphs.
inline constexpr uint32_t kProviderApiVersion = 23;

// The execution provider of one of the host's sessions.
class Provider : public OrtEp {
 public:
  // `host_release` is N in ONNX Runtime 1.N.
  Provider(Host host, int host_release, const OrtLogger* logger,
           SessionOptions options);

 private:
  // An error gives the reason to leave the node to the host.
  absl::Status CheckSupported(const GraphReader& reader,
                              const OrtNode* node) const;
  absl::Status Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  absl::Status CompileAll(const OrtGraph** graphs, const OrtNode** nodes,
                          size_t count, OrtNodeComputeInfo** out) const;

  Host host_;
  int host_release_;
  const OrtLogger* logger_;
  SessionOptions options_;
  // Of the graph that was claimed last, and so is compiled next. Empty for a
  // subgraph, since the host checks only the model's own inputs.
  InputShapes input_shapes_;
};

}  // namespace ortolan::plugin

#endif  // ORTOLAN_ABI_PLUGIN_PROVIDER_H_
