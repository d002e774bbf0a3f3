// Sampling an image at computed positions.

#ifndef ORTOLAN_RUNTIME_OPS_GRID_H_
#define ORTOLAN_RUNTIME_OPS_GRID_H_

#include <algorithm>
#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/resize.h"

namespace ortolan {

// x [N, C, spatial...], grid [N, outputs..., axes]. A point of the grid lists
// the innermost axis first, and is NaN in the output if any coordinate is.
struct GridSampleOp : Op {
  enum Padding : uint8_t { kZeros, kBorder, kReflection };
  static constexpr double kCubicCoefficient = -0.75;

  // From [-1, 1] to pixels, in the grid's precision. Unless it is NaN, the
  // result fits an int64_t.
  template <typename T>
  T Position(T coordinate, int64_t size) const {
    const T position = align_corners
                           ? (coordinate + 1) / 2 * static_cast<T>(size - 1)
                           : ((coordinate + 1) * static_cast<T>(size) - 1) / 2;
    return std::clamp<T>(position, -0x1p60, 0x1p60);
  }
  // The pixel that stands at any index, or -1 for a zero.
  int64_t Pixel(int64_t index, int64_t size) const {
    return index >= 0 && index < size ? index : OutsidePixel(index, size);
  }
  int64_t OutsidePixel(int64_t index, int64_t size) const;

  absl::Status Infer(InferContext& context) const override;

  ResizeMode mode = ResizeMode::kLinear;
  Padding padding = kZeros;
  bool align_corners = false;
};

// theta [N, axes, axes + 1], size -> a grid for GridSampleOp.
struct AffineGridOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(1)}; }
  absl::Status Infer(InferContext& context) const override;

  bool align_corners = false;
};

void RegisterGridOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_GRID_H_
