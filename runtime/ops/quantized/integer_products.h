// Matrix products and convolutions of 8-bit integers.

#ifndef ORTOLAN_RUNTIME_OPS_QUANTIZED_INTEGER_PRODUCTS_H_
#define ORTOLAN_RUNTIME_OPS_QUANTIZED_INTEGER_PRODUCTS_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/products.h"
#include "runtime/ops/quantized/quantize.h"

namespace ortolan {

// Sums (x - x zero) * (w - w zero) in int32, which wraps, and adds the sum
// bias. Without scales that is the result. With them it is multiplied by both
// and the bias is added, giving a float. With y's scale, the float is
// quantised.
struct IntegerProductOp : Op {
  // Only kX and kW are required.
  enum Input : uint8_t {
    kX,
    kXScale,
    kXZero,
    kW,
    kWScale,
    kWZero,
    kYScale,
    kYZero,
    kSumBias,
    kBias,
    kInputCount
  };

  // A quantised result is clamped to this, as well as to its type.
  QuantizedRange clamp = {-128, 255};
};

// NumPy's matmul. x's parameters may vary by row, and w's by column.
struct IntegerMatMulOp : IntegerProductOp {
  // Strides that read a scale, zero point or bias as [batch..., m, n].
  static absl::StatusOr<Shape> ParameterStrides(const MatMulGeometry& geometry,
                                                const Operands& operands,
                                                int input);
  absl::Status Infer(InferContext& context) const override;

  // As in Gemm, x and w must have two axes.
  bool takes_matrices = false;
};

// w's parameters and the biases have one element, or one per output channel.
// The others have one.
struct IntegerConvOp : IntegerProductOp {
  absl::StatusOr<ConvGeometry> Geometry(const Operands& operands) const;
  absl::Status Infer(InferContext& context) const override;

  ConvOp conv;
  // For x and the result. The weights keep their layout.
  bool channels_last = false;
};

void RegisterIntegerProductOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_QUANTIZED_INTEGER_PRODUCTS_H_
