#include <algorithm>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/families.h"

namespace ortolan::onednn {
namespace {

void Unfold(const Plane& plane, const RunContext& context) {
  const WindowAxis& height = plane.height;
  const WindowAxis& width = plane.width;
  const Tensor& blocks = context.input(0);
  const int64_t channels = plane.output_channels;
  const int64_t block_rows = blocks.rank() == 4 ? blocks.dim(1) : 1;
  const int64_t block_columns = blocks.dim(-2);
  const float* bias = context.input(1).data<float>();
  context.ParallelRanges(
      plane.batch * plane.output_pixels(), channels,
      [&](IndexRange pixels, int) {
        float* to =
            context.output(0).mutable_data<float>() + pixels.begin * channels;
        for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
          // Positions in the result before it is cropped.
          const int64_t row =
              pixel / width.output % height.output + height.pad_begin;
          int64_t column = pixel % width.output + width.pad_begin;
          const int64_t end =
              column +
              std::min(width.output - pixel % width.output, pixels.end - pixel);
          const bool row_reached = row >= 0 && row < block_rows * height.stride;
          const int64_t line = (pixel / plane.output_pixels() * block_rows +
                                row / height.stride) *
                               block_columns;
          const int64_t within = row % height.stride * width.stride * channels;
          pixel += end - column;
          int64_t block = std::max<int64_t>(column, 0) / width.stride;
          while (column < end) {
            if (!row_reached || column < 0 || block >= block_columns) {
              to = std::copy_n(bias, channels, to);
              ++column;
              continue;
            }
            const int64_t phase = column - block * width.stride;
            const int64_t count = std::min(width.stride - phase, end - column);
            to = std::copy_n(blocks.data<float>() +
                                 (line + block++) * blocks.dim(-1) + within +
                                 phase * channels,
                             count * channels, to);
            column += count;
          }
        }
      });
}

absl::StatusOr<Kernel> CreateUnfoldBlocks(const UnfoldBlocksOp& op,
                                          const KernelRequest& /*request*/) {
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                              op.Geometry(context.shape(0)));
        return Step{.run = [plane = Plane(geometry)](RunContext& context) {
          Unfold(plane, context);
          return absl::OkStatus();
        }};
      }};
}

}  // namespace

void AddUnfoldBlocksKernels(KernelTable& table) {
  table.Add(CreateUnfoldBlocks);
}

}  // namespace ortolan::onednn
