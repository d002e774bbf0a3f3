#include <algorithm>
#include <functional>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/copy_planes.h"
#include "backends/onednn/families.h"

namespace ortolan::onednn {
namespace {

constexpr int64_t kBytes = sizeof(float);

void Unfold(const Plane& plane, const RunContext& context, IndexRange pixels) {
  const WindowAxis& height = plane.height;
  const WindowAxis& width = plane.width;
  const Tensor& blocks = context.input(0);
  const int64_t channels = plane.output_channels;
  const int64_t block_rows = blocks.rank() == 4 ? blocks.dim(1) : 1;
  const int64_t block_columns = blocks.dim(-2);
  const float* bias = context.input(1).data<float>();
  float* to = context.output(0).mutable_data<float>() + pixels.begin * channels;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    // Positions in the result before it is cropped.
    const int64_t row = pixel / width.output % height.output + height.pad_begin;
    int64_t column = pixel % width.output + width.pad_begin;
    const int64_t end = column + std::min(width.output - pixel % width.output,
                                          pixels.end - pixel);
    const bool row_reached = row >= 0 && row < block_rows * height.stride;
    const int64_t line =
        (pixel / plane.output_pixels() * block_rows + row / height.stride) *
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
      // One part of a block, or all the whole ones.
      const int64_t runs =
          count < width.stride
              ? 1
              : std::min((end - column) / count, block_columns - block);
      const int64_t bytes = count * channels * kBytes;
      CopyUnits({{}, {runs, blocks.dim(-1) * kBytes, bytes}, bytes},
                blocks.data() + ((line + block) * blocks.dim(-1) + within +
                                 phase * channels) *
                                    kBytes,
                reinterpret_cast<std::byte*>(to));
      to += runs * count * channels;
      column += runs * count;
      block += runs;
    }
  }
}

// The blocks that these output pixels come from.
IndexRange BlocksOf(const Plane& plane, int64_t block_rows,
                    int64_t block_columns, IndexRange pixels) {
  const auto position = [&](int64_t pixel, bool after) {
    const auto edge = [after](const WindowAxis& axis, int64_t output,
                              int64_t blocks) {
      return std::min(
          std::max<int64_t>(output + axis.pad_begin, 0) / axis.stride + after,
          blocks);
    };
    // Whole lines, unless there is only one.
    return pixel / plane.output_pixels() * block_rows * block_columns +
           (block_rows == 1 && plane.height.output == 1
                ? edge(plane.width, pixel % plane.width.output, block_columns)
                : edge(plane.height,
                       pixel / plane.width.output % plane.height.output,
                       block_rows) *
                      block_columns);
  };
  return {position(pixels.begin, false), position(pixels.end - 1, true)};
}

RowStep UnfoldRows(const UnfoldBlocksOp& op, const Tensor& blocks) {
  const Plane plane(*op.Geometry(blocks.shape()));
  return {.run = std::bind_front(Unfold, plane),
          .row_inputs = InputMask(0),
          .window = std::bind_front(BlocksOf, plane,
                                    blocks.rank() == 4 ? blocks.dim(1) : 1,
                                    blocks.dim(-2)),
          .row_unit = plane.row_unit()};
}

absl::StatusOr<Kernel> CreateUnfoldBlocks(const UnfoldBlocksOp& op,
                                          const KernelRequest& /*request*/) {
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                              op.Geometry(context.shape(0)));
        return Step{.run = [plane = Plane(geometry)](RunContext& context) {
          context.ParallelRanges(
              plane.batch * plane.output_pixels(), plane.output_channels,
              [&](IndexRange pixels, int) { Unfold(plane, context, pixels); });
          return absl::OkStatus();
        }};
      },
      .prepare_rows =
          [&op](const PrepareContext& context) {
            return UnfoldRows(op, context.input(0));
          }};
}

}  // namespace

void AddUnfoldBlocksKernels(KernelTable& table) {
  table.Add(CreateUnfoldBlocks);
}

}  // namespace ortolan::onednn
