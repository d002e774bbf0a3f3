#ifndef ORTOLAN_RUNTIME_OPS_CONVOLUTION_H_
#define ORTOLAN_RUNTIME_OPS_CONVOLUTION_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/window.h"

namespace ortolan {

struct ConvGeometry {
  Shape output_shape() const {
    return WindowOutputShape(batch, output_channels, axes);
  }

  int64_t batch = 0;
  int64_t group = 1;
  // Over all groups.
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  WindowAxes axes;
};

// x [N, C, spatial...], weights [M, C / group, kernel...], bias? [M].
struct ConvOp : Op {
  absl::StatusOr<ConvGeometry> Geometry(ShapeView x, ShapeView weights) const;
  absl::Status Infer(InferContext& context) const override;

  Window window;
  int64_t group = 1;
};

// A convolution with one group per channel, however many the input has.
struct DepthwiseConvOp : Op {
  static ConvOp AsConv(const Operands& operands);
  absl::Status Infer(InferContext& context) const override {
    return AsConv(context).Infer(context);
  }
};

// Reads the window and the group.
ConvOp ParseConvAttributes(ParseContext& context);

// x [N, C, spatial...], weights [C, M / group, kernel...], bias? [M].
struct ConvTransposeOp : Op {
  absl::StatusOr<ConvGeometry> Geometry(ShapeView x, ShapeView weights) const;
  absl::Status Infer(InferContext& context) const override;

  Window window;
  int64_t group = 1;
  Shape output_padding;
  Shape output_shape;
};

// x, weights, offsets [N, offset_group * taps * axes, outputs...], bias?,
// mask? [N, offset_group * taps, outputs...].
struct DeformConvOp : Op {
  absl::Status Infer(InferContext& context) const override;

  ConvOp conv;
  int64_t offset_group = 1;
};

// columns [N, C * taps, positions], image shape, block shape.
struct Col2ImOp : Op {
  // The window over the image, which is the output.
  absl::StatusOr<WindowAxes> Axes(const Operands& operands) const;
  OpTraits traits() const override { return {.value_inputs = InputMask(1, 2)}; }
  absl::Status Infer(InferContext& context) const override;

  Window window;
};

void RegisterConvolutionOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_CONVOLUTION_H_
