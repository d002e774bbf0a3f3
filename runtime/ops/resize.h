#ifndef ORTOLAN_RUNTIME_OPS_RESIZE_H_
#define ORTOLAN_RUNTIME_OPS_RESIZE_H_

#include <cstdint>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

enum class ResizeMode : uint8_t { kNearest, kLinear, kCubic };
enum class CoordinateMode : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNearest,
  kTfCropAndResize,
};
enum class NearestMode : uint8_t {
  kRoundPreferFloor,
  kRoundPreferCeil,
  kFloor,
  kCeil,
  // Before opset 11: up when shrinking, otherwise down.
  kByDirection,
};
enum class AspectPolicy : uint8_t { kStretch, kNotLarger, kNotSmaller };

struct ResizeAxis {
  double scale() const { return scale_numerator / scale_denominator; }
  // The output's length before it is rounded.
  double exact_output() const {
    return static_cast<double>(input) * scale_numerator / scale_denominator;
  }

  int64_t input = 0;
  int64_t output = 0;
  // The scale is their quotient. They are kept apart so that a coordinate that
  // is a tie comes out as exactly one.
  double scale_numerator = 1;
  double scale_denominator = 1;
  double roi_begin = 0;
  double roi_end = 1;
};

// Resizing along one axis. Output i is the sum, over t below `taps`, of input
// indices[i * taps + t] times weights[i * taps + t].
struct ResizePass {
  int axis = 0;
  int64_t output = 0;
  int64_t taps = 1;
  std::vector<int64_t> indices;
  std::vector<double> weights;
  // The outputs that take the extrapolation value instead.
  std::vector<int64_t> outside;
};

// x, roi?, scales?, sizes? at every opset, and for Upsample. An empty tensor
// counts as omitted. Any axis may be resized, so permuting `axes` is all that
// another layout takes.
struct ResizeOp : Op {
  // One entry for each axis of x.
  absl::StatusOr<std::vector<ResizeAxis>> Geometry(
      const Operands& operands) const;
  // One for each axis that changes, in the order that keeps the intermediate
  // results smallest. The output must not be empty.
  absl::StatusOr<std::vector<ResizePass>> Passes(
      const Operands& operands) const;

  OpTraits traits() const override {
    return {.value_inputs = InputMask(1, 2, 3)};
  }
  absl::Status Infer(InferContext& context) const override;

  ResizeMode mode = ResizeMode::kNearest;
  CoordinateMode coordinates = CoordinateMode::kHalfPixel;
  NearestMode nearest = NearestMode::kRoundPreferFloor;
  AspectPolicy aspect = AspectPolicy::kStretch;
  // The axes that roi, scales and sizes describe, perhaps negative. Empty for
  // all.
  Shape axes;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_coefficient = -0.75f;
  float extrapolation_value = 0;
};

void RegisterResizeOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_RESIZE_H_
