#include "backends/onednn/channels_last.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ortolan::onednn {
namespace {

Shape AsChannelsFirst(ShapeView shape) {
  return Permute(shape, ToChannelsFirst(shape.size()));
}
Shape AsChannelsLast(ShapeView shape) {
  return Permute(shape, ToChannelsLast(shape.size()));
}

}  // namespace

absl::StatusOr<ConvGeometry> ChannelsLastConvOp::Geometry(
    const Operands& operands) const {
  if (operands.rank(0) != operands.rank(1))
    return Invalid("the input has rank ", operands.rank(0),
                   ", but the weights ", operands.rank(1));
  return conv.Geometry(AsChannelsFirst(operands.shape(0)), operands.shape(1));
}

absl::StatusOr<Shape> ChannelsLastConvOp::RawShape(
    const Operands& operands) const {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, Geometry(operands));
  if (operands.has_input(2) &&
      operands.shape(2) != Shape{geometry.output_channels}) {
    return Invalid("the bias has shape ", ShapeString(operands.shape(2)),
                   ", but must be [", geometry.output_channels, "]");
  }
  const Shape shape = AsChannelsLast(geometry.output_shape());
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  return shape;
}

OpPtr ChannelsLastConvOp::WithEpilogue(Formula formula) const {
  ChannelsLastConvOp op = *this;
  op.epilogue = std::move(formula);
  return MakeOp(std::move(op));
}

absl::StatusOr<WindowAxes> ChannelsLastPoolOp::Axes(ShapeView x) const {
  if (x.size() < 3)
    return Invalid("the input has rank ", x.size(), ", but needs at least 3");
  return pool.Axes(x.subspan(1, x.size() - 2));
}

absl::Status ChannelsLastPoolOp::Infer(InferContext& context) const {
  const Shape& x = context.shape(0);
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, Axes(x));
  return context.SetOutput(
      0, AsChannelsLast(WindowOutputShape(x.front(), x.back(), axes)));
}

absl::StatusOr<ConvGeometry> UnfoldBlocksOp::Geometry(ShapeView blocks) const {
  Shape x = AsChannelsFirst(blocks);
  x[1] = weights_shape[0];
  for (size_t i = 2; i < x.size(); ++i)
    x[i] -= weights_shape[i] / transposed.window.strides[i - 2] - 1;
  return transposed.Geometry(x, weights_shape);
}

absl::Status UnfoldBlocksOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                        Geometry(context.shape(0)));
  return context.SetOutput(0, AsChannelsLast(geometry.output_shape()));
}

Plane::Plane(const ConvGeometry& geometry)
    : batch(geometry.batch),
      input_channels(geometry.input_channels),
      output_channels(geometry.output_channels),
      height(geometry.axes.size() == 2 ? geometry.axes.front() : WindowAxis()),
      width(geometry.axes.back()) {}

bool Plane::IsPointwise() const {
  const auto plain = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
           axis.output == axis.input;
  };
  return plain(height) && plain(width);
}

IndexRange Plane::InputsOf(IndexRange pixels) const {
  const auto position = [this](int64_t pixel, bool after) {
    const auto edge = [after](const WindowAxis& axis, int64_t output) {
      return std::clamp<int64_t>(
          axis.At(output, after ? axis.kernel - 1 : 0) + after, 0, axis.input);
    };
    // Whole lines, unless there is only one.
    return pixel / output_pixels() * input_pixels() +
           (height.input == 1 && height.output == 1
                ? edge(width, pixel % width.output)
                : edge(height, pixel / width.output % height.output) *
                      width.input);
  };
  return {position(pixels.begin, false), position(pixels.end - 1, true)};
}

double FlopsOf(const ConvGeometry& geometry) {
  double flops = 2.0 * geometry.batch * geometry.output_channels *
                 geometry.input_channels / geometry.group;
  for (const WindowAxis& axis : geometry.axes)
    flops *= static_cast<double>(axis.output) * axis.kernel;
  return flops;
}

}  // namespace ortolan::onednn
