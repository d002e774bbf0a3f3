// Convolution with too few filters to fill a vector, as at the end of a vocoder
// or a segmenter. Each output is a dot product along the channels.

#include <algorithm>
#include <utility>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/few_filters.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// The outputs of one filter at kPixels neighbours that all have these taps.
template <int kPixels>
HWY_INLINE void DotPixels(const Plane& plane, const float* image,
                          const float* filter, float bias, int64_t row,
                          IndexRange row_taps, int64_t column, IndexRange taps,
                          float* y) {
  const int64_t channels = plane.input_channels;
  const int64_t step = plane.width.stride * channels;
  // The taps of a row follow one another in memory unless they are dilated.
  const int64_t joined = plane.width.dilation == 1 ? taps.size() : 1;
  Floats sums[kPixels];
  for (Floats& sum : sums) sum = Splat(0);
  for (int64_t i = row_taps.begin; i < row_taps.end; ++i) {
    for (int64_t j = taps.begin; j < taps.end; j += joined) {
      const float* x = image + (plane.height.At(row, i) * plane.width.input +
                                plane.width.At(column, j)) *
                                   channels;
      const float* weights = filter + (i * plane.width.kernel + j) * channels;
      ForEachVector(joined * channels, [&](int64_t c, int64_t count) HWY_ATTR {
        const Floats weight = LoadUpTo(weights + c, count);
#pragma unroll
        for (int p = 0; p < kPixels; ++p)
          sums[p] =
              hn::MulAdd(weight, LoadUpTo(x + p * step + c, count), sums[p]);
      });
    }
  }
#pragma unroll
  for (int p = 0; p < kPixels; ++p)
    y[p * plane.output_channels] = hn::ReduceSum(FloatTag(), sums[p]) + bias;
}

}  // namespace

// Pixels are counted over the batch. The filters are [filter, taps...,
// channel].
void DotRange(const Plane& plane, const float* x, const float* filters,
              const float* bias, IndexRange pixels, float* y) {
  constexpr int kTogether = 8;
  const WindowAxis& width = plane.width;
  const IndexRange whole = {
      width.OutputsOf(0).begin,
      std::min(width.OutputsOf(0).end, width.OutputsOf(width.kernel - 1).end)};
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const float* image = x + pixel / plane.output_pixels() *
                                 plane.input_pixels() * plane.input_channels;
    const int64_t row = pixel / width.output % plane.height.output;
    const IndexRange row_taps = plane.height.TapsOf(row);
    int64_t column = pixel % width.output;
    for (const int64_t end =
             std::min(width.output, column + pixels.end - pixel);
         column < end;) {
      const bool together = column >= whole.begin &&
                            column + kTogether <= std::min(end, whole.end);
      for (int64_t m = 0; m < plane.output_channels; ++m) {
        const float* filter = filters + m * plane.taps() * plane.input_channels;
        const float addend = bias != nullptr ? bias[m] : 0;
        float* to = y + pixel * plane.output_channels + m;
        if (together) {
          DotPixels<kTogether>(plane, image, filter, addend, row, row_taps,
                               column, {0, width.kernel}, to);
        } else {
          DotPixels<1>(plane, image, filter, addend, row, row_taps, column,
                       width.TapsOf(column), to);
        }
      }
      column += together ? kTogether : 1;
      pixel += together ? kTogether : 1;
    }
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(DotRange);

absl::StatusOr<Step> Prepare(const ChannelsLastConvOp& op, const float* filters,
                             const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, op.Geometry(context));
  ABSL_ASSIGN_OR_RETURN(const Shape shape, op.RawShape(context));
  Epilogue epilogue(op.epilogue, context, shape, Epilogue::Use::kAtEnd);
  const size_t scratch_bytes = epilogue.scratch_bytes();
  const auto run = [plane = Plane(geometry), filters,
                    epilogue = std::move(epilogue)](RunContext& context) {
    const Epilogue::Run tail = epilogue.Begin(context);
    context.ParallelRanges(plane.batch * plane.output_pixels(),
                           context.input(1).size() / 2,
                           [&](IndexRange pixels, int) {
                             HWY_DYNAMIC_DISPATCH(DotRange)(
                                 plane, context.input(0).data<float>(), filters,
                                 BiasOf(context), pixels, tail.raw());
                           });
    tail.End(context);
    return absl::OkStatus();
  };
  return Step{
      .run = run, .scratch_bytes = scratch_bytes, .flops = FlopsOf(geometry)};
}

absl::StatusOr<Kernel> CreateFewFilters(const ChannelsLastConvOp& op,
                                        const KernelRequest& request) {
  constexpr int64_t kMostFilters = 3;
  constexpr int64_t kLeastRun = 32;
  const Tensor& weights = *request.constant(1);
  const int64_t channels = weights.dim(1);
  if (op.conv.group != 1 || weights.rank() > 4 ||
      weights.dim(0) > kMostFilters || channels < 8 ||
      channels * weights.dim(-1) < kLeastRun) {
    return Unsupported("it is grouped, or has many filters or few channels");
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor filters,
                        Tensor::Allocate(DataType::kFloat, weights.shape()));
  const int64_t taps = weights.size() / weights.dim(0) / channels;
  for (int64_t i = 0; i < weights.size(); ++i) {
    filters.mutable_data<float>()[(i / taps / channels * taps + i % taps) *
                                      channels +
                                  i / taps % channels] =
        weights.data<float>()[i];
  }
  return Kernel{.prepare =
                    [&op, filters](const PrepareContext& context) {
                      return Prepare(op, filters.data<float>(), context);
                    },
                .absorbed_inputs = InputMask(1)};
}

}  // namespace

void AddFewFilterKernels(KernelTable& table) { table.Add(CreateFewFilters); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
