// Channels-last convolution with one filter per channel, which reads that
// channel or its small group.

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "backends/onednn/blocking.h"
#include "backends/onednn/channels_last.h"
#include "backends/onednn/depthwise_loops.h"
#include "backends/onednn/families.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

// Consecutive outputs along an axis that have the same taps inside the input.
struct Stretch {
  IndexRange outputs;
  IndexRange taps;
};

std::vector<Stretch> StretchesOf(const WindowAxis& axis) {
  std::vector<Stretch> stretches;
  for (int64_t position = 0; position < axis.output;
       position = stretches.back().outputs.end) {
    const IndexRange taps = axis.TapsOf(position);
    const int64_t end = taps.size() == axis.kernel
                            ? axis.OutputsOf(axis.kernel - 1).end
                            : position + 1;
    stretches.push_back(
        {{position, end}, taps.size() > 0 ? taps : IndexRange()});
  }
  return stretches;
}

IndexRange Intersect(IndexRange a, IndexRange b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

class Depthwise {
 public:
  Depthwise(const ConvGeometry& geometry, int threads)
      : plane_(geometry),
        group_width_(geometry.input_channels / geometry.group),
        slides_(CanSlide(plane_.width, group_width_)),
        rows_(StretchesOf(plane_.height)),
        columns_(StretchesOf(plane_.width)) {
    const Plane& plane = plane_;
    constexpr int64_t kBandFloats = 32 << 10;
    constexpr int64_t kWindowFloats = 5 << 10;
    constexpr int64_t kChannelUnit = 32;
    const int64_t channels = plane.input_channels;
    threads_ = UsefulThreads(4.0 * plane.batch * plane.output_pixels() *
                                 plane.taps() * group_width_ * channels,
                             threads);
    // Bands of rows, or of columns if there is one row, that stay in the cache
    // for the epilogue.
    const int64_t lines =
        plane.height.output > 1 ? plane.height.output : plane.width.output;
    bands_ = CeilDiv(plane.output_pixels() * channels, kBandFloats);
    bands_ = std::min(
        plane.batch % threads_ == 0 ? bands_ : RoundUp(bands_, threads_),
        std::max<int64_t>(lines / 3, std::min<int64_t>(lines, threads_)));
    // So few channels at a time that the rows of a window stay in the
    // first-level cache.
    const int64_t window_pixels =
        plane.height.kernel *
        (slides_ ? kSlidingPixels * plane.width.stride + plane.width.kernel
                 : std::max<int64_t>(plane.width.input, 1));
    channel_step_ = plane.height.kernel <= (slides_ ? 1 : 3)
                        ? channels
                        : std::max(kWindowFloats / window_pixels /
                                       kChannelUnit * kChannelUnit,
                                   2 * kChannelUnit);
  }

  void Run(const RunContext& context, const float* weights,
           const Epilogue::Run& tail) const {
    const int64_t unit = plane_.row_unit();
    const int64_t units = plane_.output_pixels() / unit;
    ParallelFor(threads_, plane_.batch * bands_, [&](int64_t task, int) {
      const int64_t first = task / bands_ * plane_.output_pixels();
      const IndexRange band = SplitSpread(units, bands_, task % bands_);
      RunPixels(context, weights, tail,
                {first + band.begin * unit, first + band.end * unit});
    });
  }

  // `pixels` count over the batch.
  void RunPixels(const RunContext& context, const float* weights,
                 const Epilogue::Run& tail, IndexRange pixels) const {
    const int64_t channels = plane_.input_channels;
    const int64_t width = plane_.width.output;
    for (int64_t at = pixels.begin; at < pixels.end;) {
      const int64_t image = at / plane_.output_pixels();
      const int64_t first = image * plane_.output_pixels();
      const int64_t left =
          std::min(pixels.end, first + plane_.output_pixels()) - at;
      // Part of a line, or whole lines.
      const IndexRange columns = {at % width,
                                  std::min(width, at % width + left)};
      const int64_t row = (at - first) / width;
      const IndexRange rows = {
          row, row + (columns.size() < width ? 1 : left / width)};
      DepthwiseRegion region{
          &plane_,
          context.input(0).data<float>() +
              image * plane_.input_pixels() * channels,
          group_width_,
          weights,
          context.has_input(2)
              ? BiasOf(context)
              : weights + plane_.taps() * group_width_ * channels,
          tail.finish(),
          tail.raw() + first * channels};
      if (region.finish.residual != nullptr)
        region.finish.residual += first * channels;
      for (int64_t channel = 0; channel < channels; channel += channel_step_) {
        region.channels = {channel,
                           std::min(channel + channel_step_, channels)};
        RunBand(region, rows, columns);
      }
      at += rows.size() * columns.size();
    }
    tail.Block(pixels, {0, channels});
  }

 private:
  void RunBand(DepthwiseRegion& region, IndexRange rows,
               IndexRange columns) const {
    if (slides_) {
      region.rows = rows;
      region.columns = columns;
      return SlideOverRegion(region);
    }
    for (const Stretch& down : rows_) {
      region.rows = Intersect(down.outputs, rows);
      region.row_taps = down.taps;
      if (region.rows.size() <= 0) continue;
      for (const Stretch& across : columns_) {
        region.columns = Intersect(across.outputs, columns);
        region.column_taps = across.taps;
        ConvolveRegion(region);
      }
    }
  }

  Plane plane_;
  int64_t group_width_;
  bool slides_;
  std::vector<Stretch> rows_;
  std::vector<Stretch> columns_;
  int threads_;
  int64_t bands_;
  int64_t channel_step_;
};

absl::StatusOr<Step> PrepareDepthwise(const ChannelsLastConvOp& op,
                                      const float* weights,
                                      const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, op.Geometry(context));
  ABSL_ASSIGN_OR_RETURN(const Shape shape, op.RawShape(context));
  const Epilogue epilogue(op.epilogue, context, shape);
  return Step{.run =
                  [weights, epilogue,
                   depthwise = Depthwise(geometry, context.threads())](
                      RunContext& context) {
                    const Epilogue::Run tail = epilogue.Begin(context);
                    depthwise.Run(context, weights, tail);
                    tail.End(context);
                    return absl::OkStatus();
                  },
              .scratch_bytes = epilogue.scratch_bytes(),
              .flops = FlopsOf(geometry)};
}

std::optional<RowStep> PrepareDepthwiseRows(const ChannelsLastConvOp& op,
                                            const float* weights,
                                            const PrepareContext& context) {
  const ConvGeometry geometry = *op.Geometry(context);
  const Plane plane(geometry);
  const Epilogue epilogue(op.epilogue, context, *op.RawShape(context));
  const std::optional<uint64_t> row_inputs = epilogue.RowInputs(context);
  if (!row_inputs) return std::nullopt;
  return RowStep{.run =
                     [weights, epilogue, depthwise = Depthwise(geometry, 1)](
                         const RunContext& context, IndexRange pixels) {
                       depthwise.RunPixels(context, weights,
                                           epilogue.Begin(context), pixels);
                     },
                 .row_inputs = *row_inputs,
                 .window = std::bind_front(&Plane::InputsOf, plane),
                 .row_unit = plane.row_unit()};
}

absl::StatusOr<Kernel> CreateDepthwise(const ChannelsLastConvOp& op,
                                       const KernelRequest& request) {
  const Tensor& filters = *request.constant(1);
  const int64_t channels = filters.dim(0);
  const int64_t group_width = filters.dim(1);
  const auto last = [](const Shape& values) {
    return values.empty() ? 1 : values.back();
  };
  const WindowAxis width = {.kernel = filters.dim(-1),
                            .stride = last(op.conv.window.strides),
                            .dilation = last(op.conv.window.dilations)};
  if (op.conv.group == 1 ||
      SaturatingMul(op.conv.group, group_width) != channels ||
      filters.rank() > 4 || (group_width > 1 && !CanSlide(width, group_width)))
    return Unsupported("it is not depthwise");
  const int64_t depth = filters.size() / channels;
  const int64_t taps = depth / group_width;
  ABSL_ASSIGN_OR_RETURN(
      Tensor weights,
      Tensor::Allocate(DataType::kFloat, {depth + 1, channels}));
  // A last row of zeros stands for a missing bias.
  std::fill_n(weights.mutable_data<float>() + depth * channels, channels, 0.0f);
  for (int64_t i = 0; i < filters.size(); ++i)
    weights.mutable_data<float>()[(i % taps * group_width + i % depth / taps) *
                                      channels +
                                  i / depth] = filters.data<float>()[i];
  return Kernel{
      .prepare =
          [&op, weights](const PrepareContext& context) {
            return PrepareDepthwise(op, weights.data<float>(), context);
          },
      .absorbed_inputs = InputMask(1),
      .prepare_rows =
          [&op, weights](const PrepareContext& context) {
            return PrepareDepthwiseRows(op, weights.data<float>(), context);
          }};
}

}  // namespace

void AddDepthwiseKernels(KernelTable& table) { table.Add(CreateDepthwise); }

}  // namespace ortolan::onednn
