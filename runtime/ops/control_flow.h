// Operators that run subgraphs.

#ifndef ORTOLAN_RUNTIME_OPS_CONTROL_FLOW_H_
#define ORTOLAN_RUNTIME_OPS_CONTROL_FLOW_H_

#include <string_view>
#include <vector>

#include "runtime/backend/kernel.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

struct ControlFlowOp : SelfContainedOp {
  OpTraits traits() const override {
    return {.late_outputs = true, .half = HalfPolicy::kKeep};
  }
  absl::Status Infer(InferContext& /*context*/) const override {
    return absl::OkStatus();
  }
  std::string_view provider() const override { return "runtime"; }
  absl::StatusOr<Kernel> CreateKernel() const override;

  virtual absl::Status Run(RunContext& context) const = 0;
};

// condition -> the outputs of subgraph 0 if it holds, or else of subgraph 1.
struct IfOp : ControlFlowOp {
  absl::Status Infer(InferContext& context) const override;
  absl::Status Run(RunContext& context) const override;
};

// Gives the node's outputs the types of a subgraph's.
absl::Status SetOutputTypes(ParseContext& context,
                            absl::Span<const ValueType> types);

// Runs a subgraph, unless the run has been cancelled. The results are safe to
// keep.
absl::StatusOr<std::vector<Value>> RunIteration(const RunContext& context,
                                                absl::Span<const Value> inputs);

void RegisterControlFlowOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_CONTROL_FLOW_H_
