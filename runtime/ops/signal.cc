#include "runtime/ops/signal.h"

#include <algorithm>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/lanes.h"
#include "runtime/ops/operand_checks.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

constexpr int64_t kMaxTransformLength = int64_t{1} << 26;

absl::StatusOr<int64_t> ReadInteger(const Operands& operands, int i,
                                    std::string_view name, int64_t fallback) {
  ABSL_RETURN_IF_ERROR(ExpectSize(operands, i, name, 1));
  return operands.has_input(i) ? ElementAs<int64_t>(operands.input(i))
                               : fallback;
}

absl::Status CheckLength(int64_t length) {
  if (length >= 1 && length <= kMaxTransformLength) return absl::OkStatus();
  return Invalid("the transform's length is ", length,
                 ", but must be from 1 to ", kMaxTransformLength);
}

absl::Status CheckComponents(ShapeView shape) {
  if (shape.size() >= 2 && (shape.back() == 1 || shape.back() == 2))
    return absl::OkStatus();
  return Invalid(
      "the signal has shape ", ShapeString(shape),
      ", but needs a last axis of 1 for real numbers or 2 for complex ones");
}

absl::StatusOr<OpPtr> ParseDft(ParseContext& context) {
  DftOp op;
  op.inverse = context.Bool("inverse");
  op.onesided = context.Bool("onesided");
  if (context.opset() < 20)
    context.SetInput(2, context.Constant(Tensor::Scalar(context.Int("axis"))));
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseStft(ParseContext& context) {
  StftOp op;
  op.onesided = context.Bool("onesided", true);
  return MakeOp(op);
}

ParseFunction WindowParser(std::array<double, 3> coefficients) {
  return [coefficients](ParseContext& context) {
    CosineWindowOp op;
    op.coefficients = coefficients;
    op.periodic = context.Bool("periodic", true);
    context.SetOutputType(0, context.Type("output_datatype"));
    return MakeOp(op);
  };
}

absl::StatusOr<OpPtr> ParseMelWeightMatrix(ParseContext& context) {
  context.SetOutputType(0, context.Type("output_datatype"));
  return MakeOp(MelWeightMatrixOp());
}

}  // namespace

absl::StatusOr<FourierGeometry> DftOp::Geometry(
    const Operands& operands) const {
  const ShapeView x = operands.shape(0);
  ABSL_RETURN_IF_ERROR(CheckComponents(x));
  ABSL_ASSIGN_OR_RETURN(const int64_t given_axis,
                        ReadInteger(operands, 2, "axis", -2));
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        NormalizeAxis(given_axis, operands.rank(0)));
  if (axis == operands.rank(0) - 1)
    return Invalid("axis is ", given_axis,
                   ", but the last axis holds the parts of complex numbers");
  const AxisLanes lanes = AxisLanes::Of(x.first(x.size() - 1), axis, axis + 1);
  FourierGeometry g = {.outer = lanes.outer,
                       .inner = lanes.inner,
                       .complex_input = x.back() == 2,
                       .inverse = inverse,
                       .real_output = inverse && onesided};
  ABSL_ASSIGN_OR_RETURN(
      g.length,
      ReadInteger(operands, 1, "dft_length",
                  g.real_output ? 2 * (lanes.length - 1) : lanes.length));
  ABSL_RETURN_IF_ERROR(CheckLength(g.length));
  const int64_t half = g.length / 2 + 1;
  g.input_samples = std::min(lanes.length, g.real_output ? half : g.length);
  g.output_samples = onesided && !inverse ? half : g.length;
  g.output_shape.assign(x.begin(), x.end());
  g.output_shape[axis] = g.output_samples;
  const int64_t parts = g.output_shape.back() = g.real_output ? 1 : 2;
  ABSL_RETURN_IF_ERROR(CheckShape(g.output_shape));
  g.input_strides = {lanes.length * lanes.inner * x.back(), x.back(),
                     lanes.inner * x.back()};
  g.output_strides = {g.output_samples * lanes.inner * parts, parts,
                      lanes.inner * parts};
  return g;
}

absl::Status DftOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const FourierGeometry geometry, Geometry(context));
  return context.SetOutput(0, geometry.output_shape);
}

absl::StatusOr<FourierGeometry> StftOp::Geometry(
    const Operands& operands) const {
  Shape x = operands.shape(0);
  // PyTorch exports a real signal without its last axis.
  if (x.size() == 2) x.push_back(1);
  if (x.size() != 3)
    return Invalid("the signal has shape ", ShapeString(x),
                   ", but must have rank 3");
  ABSL_RETURN_IF_ERROR(CheckComponents(x));
  ABSL_ASSIGN_OR_RETURN(const int64_t step,
                        ReadInteger(operands, 1, "frame_step", 1));
  if (step < 1)
    return Invalid("frame_step is ", step, ", but must be positive");
  FourierGeometry g = {.outer = x[0], .complex_input = x[2] == 2};
  ABSL_ASSIGN_OR_RETURN(
      g.length,
      ReadInteger(operands, 3, "frame_length",
                  operands.has_input(2) ? operands.input(2).size() : x[1]));
  ABSL_RETURN_IF_ERROR(CheckLength(g.length));
  ABSL_RETURN_IF_ERROR(ExpectShape(operands, 2, "window", {g.length}));
  if (g.length > x[1])
    return Invalid("a frame of ", g.length,
                   " samples is longer than the signal of ", x[1]);
  g.inner = (x[1] - g.length) / step + 1;
  g.input_samples = g.length;
  g.output_samples = onesided ? g.length / 2 + 1 : g.length;
  g.output_shape = {g.outer, g.inner, g.output_samples, 2};
  ABSL_RETURN_IF_ERROR(CheckShape(g.output_shape));
  g.input_strides = {x[1] * x[2], std::min(step, x[1]) * x[2], x[2]};
  g.output_strides = {g.inner * g.output_samples * 2, g.output_samples * 2, 2};
  return g;
}

absl::Status StftOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const FourierGeometry geometry, Geometry(context));
  return context.SetOutput(0, geometry.output_shape);
}

absl::Status CosineWindowOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const int64_t size, ReadInteger(context, 0, "size", 0));
  return context.SetOutput(0, {size});
}

absl::Status MelWeightMatrixOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const int64_t bins,
                        ReadInteger(context, 0, "num_mel_bins", 0));
  ABSL_ASSIGN_OR_RETURN(const int64_t length,
                        ReadInteger(context, 1, "dft_length", 0));
  ABSL_RETURN_IF_ERROR(CheckLength(length));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 2, "sample_rate", 1));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 3, "lower_edge_hertz", 1));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 4, "upper_edge_hertz", 1));
  return context.SetOutput(0, {length / 2 + 1, bins});
}

void RegisterSignalOps(OpRegistry& registry) {
  registry.Add("DFT", ParseDft);
  registry.Add("STFT", ParseStft);
  registry.Add("HannWindow", WindowParser({0.5, -0.5, 0}));
  registry.Add("HammingWindow", WindowParser({25.0 / 46, -21.0 / 46, 0}));
  registry.Add("BlackmanWindow", WindowParser({0.42, -0.5, 0.08}));
  registry.Add("MelWeightMatrix", ParseMelWeightMatrix);
}

}  // namespace ortolan
