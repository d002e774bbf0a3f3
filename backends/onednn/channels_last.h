// Operators on [batch, spatial..., channels], and their geometry.

#ifndef ORTOLAN_BACKENDS_ONEDNN_CHANNELS_LAST_H_
#define ORTOLAN_BACKENDS_ONEDNN_CHANNELS_LAST_H_

#include <array>
#include <cstdint>

#include "backends/onednn/epilogue.h"
#include "runtime/ops/channel_order.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/pooling.h"

namespace ortolan::onednn {

// The weights are constant, in ONNX's layout and not empty.
struct ChannelsLastConvOp : OpWithEpilogue {
  absl::StatusOr<ConvGeometry> Geometry(const Operands& operands) const;
  absl::StatusOr<Shape> RawShape(const Operands& operands) const override;
  OpPtr WithEpilogue(Formula formula) const override;

  ConvOp conv;
};

// Windowed maxima and averages, without indices.
struct ChannelsLastPoolOp : Op {
  absl::StatusOr<WindowAxes> Axes(ShapeView x) const;
  absl::Status Infer(InferContext& context) const override;

  PoolOp pool;
};

// The second half of a transposed convolution whose strides divide its kernel.
// Input 0 has, for each window position, a block of stride-many outputs per
// axis in its channels. This lays the blocks side by side and crops the result.
// Input 1 is the bias, for outputs that no window reaches.
struct UnfoldBlocksOp : Op {
  absl::StatusOr<ConvGeometry> Geometry(ShapeView blocks) const;
  absl::Status Infer(InferContext& context) const override;

  ConvTransposeOp transposed;
  Shape weights_shape;
};

// A convolution of one or two spatial axes, seen as having two.
struct Plane {
  explicit Plane(const ConvGeometry& geometry);

  int64_t input_pixels() const { return height.input * width.input; }
  int64_t output_pixels() const { return height.output * width.output; }
  int64_t taps() const { return height.kernel * width.kernel; }

  // Whether each output pixel reads just the same input pixel.
  bool IsPointwise() const;
  // Output pixels are best cut at multiples of this: lines, unless there is
  // one.
  int64_t row_unit() const { return height.output > 1 ? width.output : 1; }
  // The input pixels that these output pixels read, counted over the batch.
  IndexRange InputsOf(IndexRange pixels) const;

  int64_t batch;
  int64_t input_channels;
  int64_t output_channels;
  WindowAxis height;
  WindowAxis width;
};

// What counts for a convolution done directly, however it is done.
double FlopsOf(const ConvGeometry& geometry);

inline const float* BiasOf(const Operands& operands) {
  return operands.has_input(2) ? operands.input(2).data<float>() : nullptr;
}

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_CHANNELS_LAST_H_
