// Operators that lowering makes from quantised patterns.

#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_FUSED_OPS_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_FUSED_OPS_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ops/pooling.h"
#include "runtime/ops/quantized/quantize.h"
#include "runtime/ops/reduction.h"

namespace ortolan::onednn {

// Dequantises two 8-bit tensors of one type, adds or multiplies them with
// broadcasting, and quantises the result.
struct QuantizedBinaryOp : Op {
  struct Parameters {
    float scale = 1;
    int32_t zero_point = 0;
  };

  absl::Status Infer(InferContext& context) const override;

  bool multiply = false;
  Parameters a;
  Parameters b;
  Parameters y;
  QuantizedRange clamp;
};

// Any function of one byte. Inputs: x, the 256 results in the order of x's
// bits.
struct ByteTableOp : Op {
  absl::Status Infer(InferContext& context) const override;
};

// The mean of dequantised bytes, as floats.
struct LevelMeanOp : ReduceOp {
  LevelMeanOp(const ReduceOp& mean, float scale, int32_t zero_point)
      : ReduceOp(mean), scale(scale), zero_point(zero_point) {}

  float scale;
  int32_t zero_point;
};

// MaxPool on 8-bit [N, H, W, C].
struct ByteMaxPoolOp : Op {
  absl::StatusOr<WindowAxes> Axes(const Operands& operands) const;
  absl::Status Infer(InferContext& context) const override;

  PoolOp pool;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_FUSED_OPS_H_
