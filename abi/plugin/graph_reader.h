// Reads the graphs that ONNX Runtime shows to an execution provider.

#ifndef ORTOLAN_ABI_PLUGIN_GRAPH_READER_H_
#define ORTOLAN_ABI_PLUGIN_GRAPH_READER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "abi/plugin/host.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/ir/model_spec.h"

namespace ortolan::plugin {

// An omitted argument is null, and has an empty name.
using HostValues = std::vector<const OrtValueInfo*>;

// By name, with -1 for a free dimension.
using InputShapes = std::map<std::string, Shape>;

class GraphReader {
 public:
  static absl::StatusOr<GraphReader> Create(Host host, const OrtGraph* graph);

  // In an order that can run.
  const std::vector<const OrtNode*>& nodes() const { return nodes_; }

  absl::StatusOr<HostValues> Inputs(const OrtNode* node) const;
  absl::StatusOr<HostValues> Outputs(const OrtNode* node) const;
  // The outer values that the node's subgraphs read.
  absl::StatusOr<HostValues> Captures(const OrtNode* node) const;
  absl::StatusOr<std::vector<std::string>> Names(
      const HostValues& values) const;

  // What `graph` declares of those inputs that are tensors.
  absl::StatusOr<InputShapes> DeclaredInputShapes(const OrtGraph* graph) const;

  // A model that runs `nodes`, with the host's constants copied in as
  // initializers. Inputs that are constants are left out. A constant of more
  // than `max_constant_size` elements becomes an input instead of a copy.
  //
  // Refuses subgraphs, and inputs and outputs that the host does not lay out as
  // Ortolan does: strings, packed types and all that is no tensor.
  absl::StatusOr<ModelSpec> Model(
      absl::Span<const OrtNode* const> nodes, const HostValues& inputs,
      const HostValues& outputs,
      int64_t max_constant_size = kMaxElements) const;

 private:
  explicit GraphReader(Host host) : host_(host) {}

  absl::StatusOr<const OrtTensorTypeAndShapeInfo*> TensorInfo(
      const OrtValueInfo* value) const;
  absl::StatusOr<ValueSpec> Boundary(const OrtValueInfo* value) const;
  absl::StatusOr<NodeSpec> Node(const OrtNode* node) const;
  absl::Status AddConstant(const OrtValueInfo* value, const std::string& name,
                           int64_t max_size, GraphSpec& graph) const;

  Host host_;
  int64_t ir_version_ = 0;
  Opsets opsets_;
  std::vector<const OrtNode*> nodes_;
};

}  // namespace ortolan::plugin

#endif  // ORTOLAN_ABI_PLUGIN_GRAPH_READER_H_
