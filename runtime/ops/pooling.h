#ifndef ORTOLAN_RUNTIME_OPS_POOLING_H_
#define ORTOLAN_RUNTIME_OPS_POOLING_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/window.h"

namespace ortolan {

enum class PoolKind : uint8_t { kMax, kAverage, kLp };

// x [N, C, spatial...] -> y, indices? (kMax only).
//
// A maximum is NaN if any element is, and the lowest finite value if the window
// covers only padding. An average of no elements is 0.
struct PoolOp : Op {
  absl::StatusOr<WindowAxes> Axes(ShapeView spatial) const;
  absl::Status Infer(InferContext& context) const override;

  PoolKind kind = PoolKind::kMax;
  // One window covers the whole input, and `window` is unused.
  bool global = false;
  Window window;
  // Averages count the pads, but never what ceil_mode adds beyond them.
  bool count_include_pad = false;
  // Indices count the first spatial axis fastest.
  bool column_major_indices = false;
  double p = 2;
};

// x, indices, output shape?.
struct MaxUnpoolOp : Op {
  // A transposed window, whose outputs are the default output shape.
  absl::StatusOr<WindowAxes> Axes(ShapeView x) const;
  OpTraits traits() const override { return {.value_inputs = InputMask(2)}; }
  absl::Status Infer(InferContext& context) const override;

  Window window;
};

void RegisterPoolingOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_POOLING_H_
