#include "runtime/ops/detection.h"

#include <vector>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::StatusOr<OpPtr> ParseRoiAlign(ParseContext& context) {
  constexpr int64_t kMaxSamplingRatio = 1024;
  RoiAlignOp op;
  op.height = context.Int("output_height");
  op.width = context.Int("output_width");
  op.sampling_ratio = context.Int("sampling_ratio");
  op.spatial_scale = context.Float("spatial_scale");
  op.half_pixel = context.Choice("coordinate_transformation_mode",
                                 {"output_half_pixel", "half_pixel"}) == 1;
  op.maximum = context.Choice("mode", {"avg", "max"}) == 1;
  if (op.sampling_ratio < 0 || op.sampling_ratio > kMaxSamplingRatio)
    return Invalid("sampling_ratio is ", op.sampling_ratio,
                   ", but must be from 0 to ", kMaxSamplingRatio);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseMaxRoiPool(ParseContext& context) {
  const std::vector<int64_t> shape = context.Ints("pooled_shape");
  if (shape.size() != 2)
    return Invalid("pooled_shape must hold a height and a width");
  MaxRoiPoolOp op;
  op.height = shape[0];
  op.width = shape[1];
  op.spatial_scale = context.Float("spatial_scale");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseNonMaxSuppression(ParseContext& context) {
  NonMaxSuppressionOp op;
  op.centred = context.Bool("center_point_box");
  return MakeOp(op);
}

absl::Status InferRegions(int64_t box_size, int64_t height, int64_t width,
                          InferContext& context) {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 0, "X", 4));
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 1, "rois", 2));
  const int64_t boxes = context.shape(1)[0];
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 1, "rois", {boxes, box_size}));
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 2, "batch_indices", {boxes}));
  return context.SetOutput(0, {boxes, context.shape(0)[1], height, width});
}

}  // namespace

absl::Status RoiAlignOp::Infer(InferContext& context) const {
  return InferRegions(4, height, width, context);
}

absl::Status MaxRoiPoolOp::Infer(InferContext& context) const {
  return InferRegions(5, height, width, context);
}

absl::Status NonMaxSuppressionOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 1, "scores", 3));
  ABSL_RETURN_IF_ERROR(ExpectShape(
      context, 0, "boxes", {context.shape(1)[0], context.shape(1)[2], 4}));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 2, "max_output_boxes_per_class", 1));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 3, "iou_threshold", 1));
  return ExpectSize(context, 4, "score_threshold", 1);
}

void RegisterDetectionOps(OpRegistry& registry) {
  registry.Add("RoiAlign", ParseRoiAlign);
  registry.Add("MaxRoiPool", ParseMaxRoiPool);
  registry.Add("NonMaxSuppression", ParseNonMaxSuppression);
}

}  // namespace ortolan
