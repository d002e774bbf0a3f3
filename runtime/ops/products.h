// Matrix products.

#ifndef ORTOLAN_RUNTIME_OPS_PRODUCTS_H_
#define ORTOLAN_RUNTIME_OPS_PRODUCTS_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// [batch..., m, k] by [batch..., k, n]. A vector has m or n of 1.
struct MatMulGeometry {
  Shape batch;
  // For each axis of `batch`, the step through an operand in whole matrices.
  // Zero where it is broadcast.
  Shape a_strides;
  Shape b_strides;
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
  Shape output;
};

// NumPy's matmul.
struct MatMulOp : Op {
  static absl::StatusOr<MatMulGeometry> Geometry(ShapeView a, ShapeView b);
  absl::Status Infer(InferContext& context) const override;
};

// alpha * a * b + beta * c?, where c broadcasts to [m, n]. A node whose beta is
// zero has no c.
struct GemmOp : Op {
  absl::StatusOr<MatMulGeometry> Geometry(ShapeView a, ShapeView b) const;
  absl::Status Infer(InferContext& context) const override;

  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

// The determinants of [..., n, n].
struct DetOp : Op {
  absl::Status Infer(InferContext& context) const override;
};

void RegisterProductOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_PRODUCTS_H_
