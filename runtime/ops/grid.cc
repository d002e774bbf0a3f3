#include "runtime/ops/grid.h"

#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::StatusOr<OpPtr> ParseGridSample(ParseContext& context) {
  static constexpr ResizeMode kModes[] = {
      ResizeMode::kLinear, ResizeMode::kLinear, ResizeMode::kCubic,
      ResizeMode::kCubic, ResizeMode::kNearest};
  GridSampleOp op;
  op.mode = kModes[context.Choice(
      "mode", {"linear", "bilinear", "cubic", "bicubic", "nearest"})];
  op.padding = static_cast<GridSampleOp::Padding>(
      context.Choice("padding_mode", {"zeros", "border", "reflection"}));
  op.align_corners = context.Bool("align_corners");
  if (op.mode != ResizeMode::kNearest &&
      context.element_type(0) == DataType::kString)
    return Invalid("strings cannot be interpolated: mode must be nearest");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseAffineGrid(ParseContext& context) {
  AffineGridOp op;
  op.align_corners = context.Bool("align_corners");
  return MakeOp(op);
}

}  // namespace

int64_t GridSampleOp::OutsidePixel(int64_t index, int64_t size) const {
  if (padding == kZeros) return -1;
  if (padding == kBorder || size == 1)
    return std::clamp<int64_t>(index, 0, size - 1);
  // The mirrors stand on the outer pixels' centres, or on their outer edges.
  const int64_t period = align_corners ? 2 * size - 2 : 2 * size;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase - !align_corners;
}

absl::Status GridSampleOp::Infer(InferContext& context) const {
  constexpr int kMaxAxes = 3;
  ABSL_RETURN_IF_ERROR(ExpectMinRank(context, 0, "X", 3));
  const int axes = context.rank(0) - 2;
  if (axes > kMaxAxes)
    return Unsupported("the input has ", axes,
                       " spatial axes, but the limit is ", kMaxAxes);
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 1, "grid", context.rank(0)));
  Shape shape = context.shape(1);
  shape.front() = context.shape(0)[0];
  shape.back() = axes;
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 1, "grid", shape));
  if (NumElements(ShapeView(context.shape(0)).subspan(2)) == 0)
    return Invalid("cannot sample the empty image ",
                   ShapeString(context.shape(0)));
  shape.pop_back();
  shape.insert(shape.begin() + 1, context.shape(0)[1]);
  return context.SetOutput(0, shape);
}

absl::Status AffineGridOp::Infer(InferContext& context) const {
  const ShapeView size = context.input(1).span<int64_t>();
  if (size.size() != 4 && size.size() != 5)
    return Invalid("size has ", size.size(), " values, but must have 4 or 5");
  const int64_t axes = std::ssize(size) - 2;
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 0, "theta", {size[0], axes, axes + 1}));
  Shape shape(size.begin() + 1, size.end());
  shape[0] = size[0];
  shape.push_back(axes);
  return context.SetOutput(0, shape);
}

void RegisterGridOps(OpRegistry& registry) {
  registry.Add("GridSample", ParseGridSample);
  registry.Add("AffineGrid", ParseAffineGrid);
}

}  // namespace ortolan
