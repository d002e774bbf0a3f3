#include "runtime/ops/convolution.h"

#include "runtime/ir/op_registry.h"
#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::Status CheckRanksAndGroup(ShapeView x, ShapeView weights, int64_t group) {
  if (x.size() < 3 || x.size() != weights.size()) {
    return Invalid("the input has shape ", ShapeString(x), " and the weights ",
                   ShapeString(weights),
                   ", but they need one rank, of 3 or more");
  }
  if (group < 1 || weights[0] % group != 0) {
    return Invalid("group is ", group,
                   ", which does not divide axis 0 of the weights ",
                   ShapeString(weights));
  }
  return absl::OkStatus();
}

absl::Status WrongChannels(ShapeView x, ShapeView weights, int64_t group,
                           int64_t wanted) {
  return Invalid("the input has shape ", ShapeString(x), ", but weights of ",
                 ShapeString(weights), " in ", group, " group(s) need ", wanted,
                 " channels");
}

absl::Status CheckWindowFits(const WindowAxes& axes) {
  for (const WindowAxis& axis : axes) {
    if (axis.input + axis.pad_begin + axis.pad_end < axis.extent()) {
      return Invalid("a kernel that spans ", axis.extent(),
                     " does not fit the spatial shape ",
                     ShapeString(Sizes(axes, &WindowAxis::input)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<OpPtr> ParseConv(ParseContext& context) {
  return MakeOp(ParseConvAttributes(context));
}

absl::StatusOr<OpPtr> ParseConvTranspose(ParseContext& context) {
  ConvTransposeOp op;
  op.window = ParseWindow(context);
  op.group = context.Int("group", 1);
  for (int64_t value : context.Ints("output_padding"))
    op.output_padding.push_back(value);
  for (int64_t value : context.Ints("output_shape"))
    op.output_shape.push_back(value);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseDeformConv(ParseContext& context) {
  DeformConvOp op;
  op.conv = ParseConvAttributes(context);
  op.offset_group = context.Int("offset_group", 1);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseCol2Im(ParseContext& context) {
  Col2ImOp op;
  op.window = ParseWindow(context);
  return MakeOp(op);
}

}  // namespace

ConvOp ParseConvAttributes(ParseContext& context) {
  ConvOp op;
  op.window = ParseWindow(context);
  op.window.ceil_mode = false;
  op.group = context.Int("group", 1);
  return op;
}

absl::StatusOr<ConvGeometry> ConvOp::Geometry(ShapeView x,
                                              ShapeView weights) const {
  ABSL_RETURN_IF_ERROR(CheckRanksAndGroup(x, weights, group));
  const int64_t channels = SaturatingMul(weights[1], group);
  if (x[1] != channels) return WrongChannels(x, weights, group, channels);
  ABSL_ASSIGN_OR_RETURN(
      WindowAxes axes, ResolveWindow(window, x.subspan(2), weights.subspan(2)));
  ABSL_RETURN_IF_ERROR(CheckWindowFits(axes));
  return ConvGeometry{x[0], group, channels, weights[0], axes};
}

absl::Status ConvOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                        Geometry(context.shape(0), context.shape(1)));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 2, "bias", {geometry.output_channels}));
  return context.SetOutput(0, geometry.output_shape());
}

ConvOp DepthwiseConvOp::AsConv(const Operands& operands) {
  ConvOp op;
  if (operands.rank(0) > 1) op.group = operands.shape(0)[1];
  return op;
}

absl::StatusOr<ConvGeometry> ConvTransposeOp::Geometry(
    ShapeView x, ShapeView weights) const {
  ABSL_RETURN_IF_ERROR(CheckRanksAndGroup(x, weights, group));
  if (x[1] != weights[0]) return WrongChannels(x, weights, group, weights[0]);
  ABSL_ASSIGN_OR_RETURN(
      WindowAxes axes,
      ResolveTransposedWindow(window, x.subspan(2), weights.subspan(2),
                              output_padding, output_shape));
  return ConvGeometry{x[0], group, x[1], SaturatingMul(weights[1], group),
                      axes};
}

absl::Status ConvTransposeOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                        Geometry(context.shape(0), context.shape(1)));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 2, "bias", {geometry.output_channels}));
  return context.SetOutput(0, geometry.output_shape());
}

absl::Status DeformConvOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                        conv.Geometry(context.shape(0), context.shape(1)));
  if (offset_group < 1 || geometry.input_channels % offset_group != 0) {
    return Invalid("offset_group is ", offset_group, ", which does not divide ",
                   geometry.input_channels, " channels");
  }
  const int64_t taps = SaturatingMul(
      offset_group, NumElements(Sizes(geometry.axes, &WindowAxis::kernel)));
  const int64_t coordinates = SaturatingMul(taps, context.rank(0) - 2);
  ABSL_RETURN_IF_ERROR(ExpectShape(
      context, 2, "offset",
      WindowOutputShape(geometry.batch, coordinates, geometry.axes)));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 3, "bias", {geometry.output_channels}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 4, "mask",
                  WindowOutputShape(geometry.batch, taps, geometry.axes)));
  return context.SetOutput(0, geometry.output_shape());
}

absl::StatusOr<WindowAxes> Col2ImOp::Axes(const Operands& operands) const {
  const ShapeView image = operands.input(1).span<int64_t>();
  const ShapeView block = operands.input(2).span<int64_t>();
  ABSL_RETURN_IF_ERROR(CheckShape(image));
  ABSL_RETURN_IF_ERROR(CheckShape(block));
  ABSL_ASSIGN_OR_RETURN(WindowAxes axes, ResolveWindow(window, image, block));
  ABSL_RETURN_IF_ERROR(CheckWindowFits(axes));
  ABSL_RETURN_IF_ERROR(CheckShape(Sizes(axes, &WindowAxis::output)));
  return axes;
}

absl::Status Col2ImOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 0, "columns", 3));
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, Axes(context));
  const int64_t batch = context.shape(0)[0];
  const int64_t taps = NumElements(Sizes(axes, &WindowAxis::kernel));
  const int64_t channels = CeilDiv(context.shape(0)[1], taps);
  ABSL_RETURN_IF_ERROR(ExpectShape(
      context, 0, "columns",
      {batch, channels * taps, NumElements(Sizes(axes, &WindowAxis::output))}));
  Shape shape = Sizes(axes, &WindowAxis::input);
  shape.insert(shape.begin(), {batch, channels});
  return context.SetOutput(0, shape);
}

void RegisterConvolutionOps(OpRegistry& registry) {
  registry.Add("Conv", ParseConv);
  registry.Add("ConvTranspose", ParseConvTranspose);
  registry.Add("DeformConv", ParseDeformConv);
  registry.Add("Col2Im", ParseCol2Im);
  registry.Add(
      kInternalDomain, "DepthwiseConv",
      [](ParseContext&) { return MakeOp(DepthwiseConvOp()); },
      "x:T, weights:T, bias?:T -> y:T; T=float|float16|bfloat16");
}

}  // namespace ortolan
