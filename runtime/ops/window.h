// The sliding window of convolutions and pooling.

#ifndef ORTOLAN_RUNTIME_OPS_WINDOW_H_
#define ORTOLAN_RUNTIME_OPS_WINDOW_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "runtime/base/arithmetic.h"
#include "runtime/tensor/shape.h"

namespace ortolan {

class ParseContext;

enum class AutoPad : uint8_t { kNotSet, kSameUpper, kSameLower, kValid };

// As the node gives them, unchecked. An empty list means the default.
struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  // All the beginnings, then all the ends. Counts only with AutoPad::kNotSet.
  Shape pads;
  AutoPad auto_pad = AutoPad::kNotSet;
  bool ceil_mode = false;
};

// Reads kernel_shape, strides, dilations, pads, auto_pad and ceil_mode.
Window ParseWindow(ParseContext& context);

// One spatial axis. No position that these describe overflows.
struct WindowAxis {
  // The input position under a tap of the window, perhaps in the padding. In a
  // transposed window, `position` is an input's and the result an output's.
  int64_t At(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  // The positions that the window spans.
  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  // The outputs for which this tap lies inside the input.
  IndexRange OutputsOf(int64_t tap) const;
  // The taps of this output that lie inside the input.
  IndexRange TapsOf(int64_t position) const;

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  // In pooling, the last window may reach beyond `pad_end`. Only a
  // transposed window has negative pads, which add outputs that no tap reaches.
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};
using WindowAxes = absl::InlinedVector<WindowAxis, 3>;

// Checks the window and lays it over the spatial sizes `input`. `kernel` holds
// the spatial sizes of the weights, or is `window.kernel`.
absl::StatusOr<WindowAxes> ResolveWindow(const Window& window, ShapeView input,
                                         ShapeView kernel);

// Likewise for a window that scatters its input. The last two may be empty.
absl::StatusOr<WindowAxes> ResolveTransposedWindow(const Window& window,
                                                   ShapeView input,
                                                   ShapeView kernel,
                                                   ShapeView output_padding,
                                                   ShapeView output_shape);

// One field of every axis, as in Sizes(axes, &WindowAxis::output).
Shape Sizes(const WindowAxes& axes, int64_t WindowAxis::* field);

// [batch, channels, outputs...].
Shape WindowOutputShape(int64_t batch, int64_t channels,
                        const WindowAxes& axes);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_WINDOW_H_
