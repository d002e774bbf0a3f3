// Operators on sequences and optionals.

#ifndef ORTOLAN_RUNTIME_OPS_CONTAINERS_H_
#define ORTOLAN_RUNTIME_OPS_CONTAINERS_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// Its kernel makes the output and all checks, since shapes tell nothing here.
struct ContainerOp : Op {
  OpTraits traits() const override {
    return {.late_outputs = true, .half = HalfPolicy::kKeep};
  }
  absl::Status Infer(InferContext& /*context*/) const override {
    return absl::OkStatus();
  }
};

// SequenceConstruct and SequenceEmpty.
struct SequenceConstructOp : ContainerOp {
  ValueType item_type;
};

// Inputs: sequence, tensor, position?.
struct SequenceInsertOp : ContainerOp {};

// Inputs: sequence, position?.
struct SequenceEraseOp : ContainerOp {};

// Inputs: sequence, position.
struct SequenceAtOp : ContainerOp {};

struct SequenceLengthOp : ContainerOp {};

// Inputs: data, split?.
struct SplitToSequenceOp : ContainerOp {
  int64_t axis = 0;
  bool keep_dims = true;
};

struct ConcatFromSequenceOp : ContainerOp {
  int64_t axis = 0;
  bool new_axis = false;
};

// Input: content?.
struct OptionalOp : ContainerOp {};

// Input: optional?.
struct OptionalHasElementOp : ContainerOp {};

struct OptionalGetElementOp : ContainerOp {};

void RegisterContainerOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_CONTAINERS_H_
