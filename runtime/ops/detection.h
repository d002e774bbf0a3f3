// Operators on the boxes of object detectors.

#ifndef ORTOLAN_RUNTIME_OPS_DETECTION_H_
#define ORTOLAN_RUNTIME_OPS_DETECTION_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// x [N, C, H, W], boxes [R, 4], samples [R] -> [R, C, height, width].
struct RoiAlignOp : Op {
  absl::Status Infer(InferContext& context) const override;

  int64_t height = 1;
  int64_t width = 1;
  // Points per bin along each axis, or zero for about one per pixel.
  int64_t sampling_ratio = 0;
  float spatial_scale = 1;
  bool half_pixel = true;
  // The largest of the weighted pixels, rather than the average of the points.
  bool maximum = false;
};

// x [N, C, H, W], boxes [R, 5] that start with their sample -> [R, C, height,
// width].
struct MaxRoiPoolOp : Op {
  absl::Status Infer(InferContext& context) const override;

  int64_t height = 1;
  int64_t width = 1;
  float spatial_scale = 1;
};

// boxes [N, boxes, 4], scores [N, classes, boxes], most boxes per class?,
// overlap threshold?, score threshold? -> rows of sample, class and box.
struct NonMaxSuppressionOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  // A box is its centre and size, rather than two corners.
  bool centred = false;
};

void RegisterDetectionOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_DETECTION_H_
