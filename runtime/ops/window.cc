#include "runtime/ops/window.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {
namespace {

absl::Status CheckList(std::string_view name, ShapeView values, size_t length,
                       int64_t minimum) {
  if (!values.empty() && values.size() != length) {
    return Invalid(name, " is ", ShapeString(values), ", but must have ",
                   length, " values for this input");
  }
  for (int64_t value : values) {
    if (value < minimum || value > kMaxElements) {
      return Invalid(name, " is ", ShapeString(values),
                     ", but each value must be from ", minimum, " to ",
                     kMaxElements);
    }
  }
  return absl::OkStatus();
}

// The axes with their explicit pads, and no outputs yet.
absl::StatusOr<WindowAxes> CheckedAxes(const Window& window, ShapeView input,
                                       ShapeView kernel) {
  const size_t rank = input.size();
  if (kernel.size() != rank) {
    return Invalid("the kernel has shape ", ShapeString(kernel),
                   ", but the input has ", rank, " spatial axes");
  }
  if (!window.kernel.empty() && ShapeView(window.kernel) != kernel) {
    return Invalid("kernel_shape is ", ShapeString(window.kernel),
                   ", but the weights have ", ShapeString(kernel));
  }
  ABSL_RETURN_IF_ERROR(CheckList("the kernel's shape", kernel, rank, 1));
  ABSL_RETURN_IF_ERROR(CheckList("strides", window.strides, rank, 1));
  ABSL_RETURN_IF_ERROR(CheckList("dilations", window.dilations, rank, 1));
  ABSL_RETURN_IF_ERROR(CheckList("pads", window.pads, 2 * rank, 0));
  WindowAxes axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = axes[i];
    axis.input = input[i];
    axis.kernel = kernel[i];
    if (!window.strides.empty()) axis.stride = window.strides[i];
    if (!window.dilations.empty()) axis.dilation = window.dilations[i];
    if (!window.pads.empty() && window.auto_pad == AutoPad::kNotSet) {
      axis.pad_begin = window.pads[i];
      axis.pad_end = window.pads[rank + i];
    }
    if (SaturatingMul(axis.kernel, axis.dilation) > kMaxElements)
      return Invalid("the dilated kernel is too large");
  }
  return axes;
}

bool IsSame(AutoPad mode) {
  return mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower;
}

// The part of `total` padding that goes in front.
int64_t LeadingPad(AutoPad mode, int64_t total) {
  total = std::max<int64_t>(total, 0);
  return mode == AutoPad::kSameUpper ? total / 2 : total - total / 2;
}

// The i in [0, count) for which first + i * step lies in [0, limit).
IndexRange StepsInside(int64_t first, int64_t step, int64_t count,
                       int64_t limit) {
  const int64_t end =
      first < limit ? std::min(count, CeilDiv(limit - first, step)) : 0;
  return {first < 0 ? std::min(end, CeilDiv(-first, step)) : 0, end};
}

}  // namespace

Window ParseWindow(ParseContext& context) {
  auto list = [&](std::string_view name) {
    const std::vector<int64_t> values = context.Ints(name);
    return Shape(values.begin(), values.end());
  };
  Window window = {.kernel = list("kernel_shape"),
                   .strides = list("strides"),
                   .dilations = list("dilations"),
                   .pads = list("pads"),
                   .ceil_mode = context.Bool("ceil_mode")};
  // Some converters write an empty string for NOTSET.
  if (!context.String("auto_pad", "").empty()) {
    window.auto_pad = static_cast<AutoPad>(context.Choice(
        "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
  }
  return window;
}

IndexRange WindowAxis::OutputsOf(int64_t tap) const {
  return StepsInside(At(0, tap), stride, output, input);
}

IndexRange WindowAxis::TapsOf(int64_t position) const {
  return StepsInside(At(position, 0), dilation, kernel, input);
}

absl::StatusOr<WindowAxes> ResolveWindow(const Window& window, ShapeView input,
                                         ShapeView kernel) {
  ABSL_ASSIGN_OR_RETURN(WindowAxes axes, CheckedAxes(window, input, kernel));
  for (WindowAxis& axis : axes) {
    if (IsSame(window.auto_pad)) {
      axis.output = CeilDiv(axis.input, axis.stride);
      const int64_t total = std::max<int64_t>(
          0, (axis.output - 1) * axis.stride + axis.extent() - axis.input);
      axis.pad_begin = LeadingPad(window.auto_pad, total);
      axis.pad_end = total - axis.pad_begin;
      continue;
    }
    // Truncation gives one output for a window that overhangs by less than a
    // stride, as ONNX's shape inference does.
    const int64_t slack =
        axis.input + axis.pad_begin + axis.pad_end - axis.extent();
    axis.output = slack / axis.stride + 1;
    if (axis.output < 0) {
      return Invalid("a window that spans ", axis.extent(),
                     " does not fit the spatial shape ", ShapeString(input));
    }
    if (window.ceil_mode) {
      if (slack % axis.stride > 0) ++axis.output;
      if (axis.output > 0 && axis.At(axis.output - 1, 0) >= axis.input)
        --axis.output;
    }
  }
  return axes;
}

absl::StatusOr<WindowAxes> ResolveTransposedWindow(const Window& window,
                                                   ShapeView input,
                                                   ShapeView kernel,
                                                   ShapeView output_padding,
                                                   ShapeView output_shape) {
  ABSL_ASSIGN_OR_RETURN(WindowAxes axes, CheckedAxes(window, input, kernel));
  // Some converters include the batch and the channels.
  if (output_shape.size() == axes.size() + 2) output_shape.remove_prefix(2);
  ABSL_RETURN_IF_ERROR(
      CheckList("output_padding", output_padding, axes.size(), 0));
  ABSL_RETURN_IF_ERROR(CheckList("output_shape", output_shape, axes.size(), 0));
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    if (SaturatingMul(axis.input, axis.stride) > kMaxElements)
      return Invalid("the output is too large");
    const int64_t reach = (axis.input - 1) * axis.stride + axis.extent();
    const int64_t full =
        reach + (output_padding.empty() ? 0 : output_padding[i]);
    if (!output_shape.empty() || IsSame(window.auto_pad)) {
      axis.output =
          output_shape.empty() ? axis.input * axis.stride : output_shape[i];
      axis.pad_begin = LeadingPad(window.auto_pad, full - axis.output);
    } else {
      axis.output = full - axis.pad_begin - axis.pad_end;
    }
    if (axis.output < 0)
      return Invalid(
          "the pads are larger than the output for the spatial shape ",
          ShapeString(input));
    axis.pad_end = reach - axis.pad_begin - axis.output;
  }
  return axes;
}

Shape Sizes(const WindowAxes& axes, int64_t WindowAxis::* field) {
  Shape sizes;
  for (const WindowAxis& axis : axes) sizes.push_back(axis.*field);
  return sizes;
}

Shape WindowOutputShape(int64_t batch, int64_t channels,
                        const WindowAxes& axes) {
  Shape shape = {batch, channels};
  for (const WindowAxis& axis : axes) shape.push_back(axis.output);
  return shape;
}

}  // namespace ortolan
