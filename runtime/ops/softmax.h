#ifndef ORTOLAN_RUNTIME_OPS_SOFTMAX_H_
#define ORTOLAN_RUNTIME_OPS_SOFTMAX_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/lanes.h"

namespace ortolan {

// An operator that maps each lane along an axis to one of the same length.
struct LaneOp : Op {
  // For a shape that has passed Infer.
  AxisLanes Lanes(ShapeView shape) const;
  absl::Status Infer(InferContext& context) const override;

  // May be negative.
  int64_t axis = -1;
  // The lanes run over all the axes from `axis` on, as before opset 13. Never
  // set if `axis` is -1.
  bool flatten = false;
};

struct SoftmaxOp : LaneOp {
  bool log = false;
};

// One at each lane's first maximum, and zero elsewhere.
struct HardmaxOp : LaneOp {};

void RegisterSoftmaxOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_SOFTMAX_H_
