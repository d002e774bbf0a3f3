#include "runtime/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

bool IsGiven(const Operands& operands, int i) {
  return operands.has_input(i) && operands.input(i).size() > 0;
}

absl::Status SetScale(float scale, ResizeAxis& axis) {
  // In float, as exporters reckon it: 10 times 0.7 is 7.
  const double size = axis.input < (1 << 24)
                          ? static_cast<float>(axis.input) * scale
                          : static_cast<double>(axis.input) * scale;
  if (!(scale > 0 && size <= kMaxElements))
    return Invalid(
        "a scale is ", scale,
        ", but must be positive and give a size that a tensor can have");
  axis.output = static_cast<int64_t>(size);
  axis.scale_numerator = scale;
  // A scale that is the rounding of a small fraction, such as 1/3, stands for
  // that fraction.
  for (double denominator = 1; denominator <= 32; ++denominator) {
    const double numerator = std::round(scale * denominator);
    if (static_cast<float>(numerator / denominator) == scale) {
      axis.scale_numerator = numerator;
      axis.scale_denominator = denominator;
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status SetSize(int64_t size, ResizeAxis& axis) {
  if (size < 0 || size > kMaxElements || (size > 0 && axis.input == 0))
    return Invalid("cannot resize an axis of ", axis.input, " to ", size);
  axis.output = size;
  if (axis.input > 0) {
    axis.scale_numerator = static_cast<double>(size);
    axis.scale_denominator = static_cast<double>(axis.input);
  }
  return absl::OkStatus();
}

// Gives all the `resized` axes the smallest or the largest of their scales.
absl::Status KeepAspect(AspectPolicy policy, ShapeView resized,
                        std::vector<ResizeAxis>& axes) {
  const auto [smallest, largest] = std::minmax_element(
      resized.begin(), resized.end(),
      [&](int64_t a, int64_t b) { return axes[a].scale() < axes[b].scale(); });
  const ResizeAxis chosen =
      axes[policy == AspectPolicy::kNotLarger ? *smallest : *largest];
  for (int64_t i : resized) {
    axes[i].scale_numerator = chosen.scale_numerator;
    axes[i].scale_denominator = chosen.scale_denominator;
    const double size = std::round(axes[i].exact_output());
    if (size > kMaxElements) return Invalid("the output is too large");
    axes[i].output = static_cast<int64_t>(size);
  }
  return absl::OkStatus();
}

absl::StatusOr<OpPtr> Checked(ParseContext& context, const ResizeOp& op) {
  if (op.mode != ResizeMode::kNearest &&
      context.element_type(0) == DataType::kString)
    return Invalid("strings cannot be interpolated: mode must be nearest");
  return MakeOp(op);
}

// Upsample, and Resize at opset 10.
absl::StatusOr<OpPtr> ParseUpsample(ParseContext& context) {
  ResizeOp op;
  op.mode = context.Choice("mode", {"nearest", "linear", "bilinear"}) == 0
                ? ResizeMode::kNearest
                : ResizeMode::kLinear;
  op.coordinates = CoordinateMode::kAsymmetric;
  op.nearest = NearestMode::kByDirection;
  ValueId scales = context.input(1);
  if (context.opset() < 9) {
    const std::vector<float> values =
        context.opset() < 7
            ? std::vector<float>{1, 1, context.Float("height_scale"),
                                 context.Float("width_scale")}
            : context.Floats("scales");
    scales = context.Constant(Tensor::Vector<float>(values));
  }
  context.SetInput(1, kNoValue);
  context.SetInput(2, scales);
  return Checked(context, op);
}

absl::StatusOr<OpPtr> ParseResize(ParseContext& context) {
  if (context.opset() < 11) return ParseUpsample(context);
  ResizeOp op;
  op.mode = static_cast<ResizeMode>(
      context.Choice("mode", {"nearest", "linear", "cubic"}));
  op.coordinates = static_cast<CoordinateMode>(
      context.Choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric",
                      "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  op.nearest = static_cast<NearestMode>(context.Choice(
      "nearest_mode",
      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  op.aspect = static_cast<AspectPolicy>(context.Choice(
      "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  for (int64_t axis : context.Ints("axes")) op.axes.push_back(axis);
  op.antialias = context.Bool("antialias");
  op.exclude_outside = context.Bool("exclude_outside");
  op.cubic_coefficient = context.Float("cubic_coeff_a");
  op.extrapolation_value = context.Float("extrapolation_value");
  if (op.coordinates != CoordinateMode::kTfCropAndResize)
    context.SetInput(1, kNoValue);
  return Checked(context, op);
}

}  // namespace

absl::StatusOr<std::vector<ResizeAxis>> ResizeOp::Geometry(
    const Operands& operands) const {
  std::vector<ResizeAxis> result;
  for (int64_t size : operands.shape(0))
    result.push_back({.input = size, .output = size});
  ABSL_ASSIGN_OR_RETURN(Shape resized, NormalizeAxes(axes, operands.rank(0)));
  if (axes.empty()) {
    resized.resize(result.size());
    std::iota(resized.begin(), resized.end(), 0);
  }
  const int64_t count = std::ssize(resized);

  if (IsGiven(operands, 2) == IsGiven(operands, 3))
    return Invalid("exactly one of scales and sizes must be given");
  if (IsGiven(operands, 2)) {
    ABSL_RETURN_IF_ERROR(ExpectSize(operands, 2, "scales", count));
    for (int64_t i = 0; i < count; ++i)
      ABSL_RETURN_IF_ERROR(
          SetScale(operands.input(2).data<float>()[i], result[resized[i]]));
  } else {
    ABSL_RETURN_IF_ERROR(ExpectSize(operands, 3, "sizes", count));
    for (int64_t i = 0; i < count; ++i)
      ABSL_RETURN_IF_ERROR(
          SetSize(operands.input(3).data<int64_t>()[i], result[resized[i]]));
    if (aspect != AspectPolicy::kStretch)
      ABSL_RETURN_IF_ERROR(KeepAspect(aspect, resized, result));
  }

  if (IsGiven(operands, 1)) {
    ABSL_RETURN_IF_ERROR(ExpectSize(operands, 1, "roi", 2 * count));
    const std::vector<double> roi = ReadAs<double>(operands.input(1));
    for (int64_t i = 0; i < count; ++i) {
      result[resized[i]].roi_begin = roi[i];
      result[resized[i]].roi_end = roi[count + i];
    }
  }
  return result;
}

absl::Status ResizeOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ResizeAxis> geometry,
                        Geometry(context));
  Shape shape;
  for (const ResizeAxis& axis : geometry) shape.push_back(axis.output);
  return context.SetOutput(0, shape);
}

void RegisterResizeOps(OpRegistry& registry) {
  registry.Add("Resize", ParseResize);
  registry.Add("Upsample", ParseUpsample);
}

}  // namespace ortolan
