// GridSample. The taps of a block of points are worked out once, and then
// gathered from every channel.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backends/onednn/families.h"
#include "runtime/ops/grid.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/grid_sample.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

using OffsetTag = hn::RebindToSigned<FloatTag>;
using Offsets = hn::Vec<OffsetTag>;

constexpr int64_t kBlock = 64;
constexpr int kMostTaps = 4 * 4 * 4;

// What one vector of points reads. A negative offset stands for a zero.
struct Taps {
  int count;
  // Zero, or NaN for a point that is.
  Floats initial;
  Offsets offsets[kMostTaps];
  Floats weights[kMostTaps];
};

Offsets Pixels(const GridSampleOp& op, Floats index, int32_t size) {
  const OffsetTag di;
  if (op.padding == GridSampleOp::kReflection && size > 1) {
    const Floats period =
        Splat(2 * static_cast<float>(size - op.align_corners));
    const Floats phase =
        hn::NegMulAdd(hn::Floor(index / period), period, index);
    index = hn::Min(phase, period - phase - Splat(!op.align_corners));
  }
  const Offsets pixel = hn::ConvertTo(di, index);
  const Offsets clamped =
      hn::Min(hn::Max(pixel, hn::Zero(di)), hn::Set(di, size - 1));
  return op.padding == GridSampleOp::kZeros
             ? hn::IfThenElse(pixel == clamped, pixel, hn::Set(di, -1))
             : clamped;
}

// Of the pixel `step` after the one that a point lies `fraction` beyond.
Floats Weight(ResizeMode mode, Floats fraction, int step) {
  constexpr auto kA = static_cast<float>(GridSampleOp::kCubicCoefficient);
  if (mode == ResizeMode::kNearest) return Splat(1);
  const Floats distance = hn::Abs(fraction - Splat(static_cast<float>(step)));
  if (mode == ResizeMode::kLinear)
    return step == 0 ? Splat(1) - fraction : fraction;
  return step == 0 || step == 1
             ? Polynomial(distance, 1.0f, 0.0f, -kA - 3, kA + 2)
             : Polynomial(distance, -4 * kA, 8 * kA, -5 * kA, kA);
}

// Multiplies the taps by those of an inner axis.
void AddAxis(const GridSampleOp& op, Floats coordinate, int32_t size,
             Taps& taps) {
  const OffsetTag di;
  const Floats length = Splat(static_cast<float>(size));
  const Floats shifted = coordinate + Splat(1);
  const Floats position =
      Clamp(op.align_corners ? shifted * Splat(0.5f) * (length - Splat(1))
                             : (shifted * length - Splat(1)) * Splat(0.5f),
            -0x1p60f, 0x1p60f);
  taps.initial = hn::IfThenElse(hn::IsNaN(position), position, taps.initial);
  const Floats base = op.mode == ResizeMode::kNearest ? hn::Round(position)
                                                      : hn::Floor(position);
  const int width = op.mode == ResizeMode::kNearest  ? 1
                    : op.mode == ResizeMode::kLinear ? 2
                                                     : 4;
  // Backwards, since the taps so far are also the first of the new ones.
  for (int i = width - 1; i >= 0; --i) {
    const int step = i - (width - 1) / 2;
    const Offsets pixel =
        Pixels(op, base + Splat(static_cast<float>(step)), size);
    const Floats weight = Weight(op.mode, position - base, step);
    for (int outer = 0; outer < taps.count; ++outer) {
      const Offsets offset = taps.offsets[outer];
      taps.offsets[i * taps.count + outer] =
          hn::IfNegativeThenElse(hn::Or(offset, pixel), hn::Set(di, -1),
                                 offset * hn::Set(di, size) + pixel);
      taps.weights[i * taps.count + outer] = taps.weights[outer] * weight;
    }
  }
  taps.count *= width;
}

void Locate(const GridSampleOp& op, const float* grid, int64_t count,
            ShapeView image, Taps& taps) {
  taps.count = 1;
  taps.initial = Splat(0);
  taps.offsets[0] = hn::Zero(OffsetTag());
  taps.weights[0] = Splat(1);
  const int axes = static_cast<int>(image.size());
  const Offsets points = hn::Iota(OffsetTag(), 0) * hn::Set(OffsetTag(), axes);
  for (int axis = 0; axis < axes; ++axis) {
    AddAxis(op,
            hn::GatherIndexN(FloatTag(), grid + axes - 1 - axis, points,
                             std::min(count, kFloatLanes)),
            static_cast<int32_t>(image[axis]), taps);
  }
}

HWY_INLINE Floats Read(const Taps& taps, const float* image) {
  const OffsetTag di;
  Floats sum = taps.initial;
  for (int i = 0; i < taps.count; ++i) {
    const auto inside =
        hn::RebindMask(FloatTag(), taps.offsets[i] >= hn::Zero(di));
    sum = hn::MulAdd(
        taps.weights[i],
        hn::MaskedGatherIndex(inside, FloatTag(), image, taps.offsets[i]), sum);
  }
  return sum;
}

}  // namespace

// Points are counted through the whole batch.
void SamplePoints(const GridSampleOp& op, const RunContext& context,
                  IndexRange range) {
  const Tensor& x = context.input(0);
  const ShapeView image = ShapeView(x.shape()).subspan(2);
  const int64_t pixels = NumElements(image);
  const int64_t channels = x.dim(1);
  const int64_t points = context.output(0).size() / x.dim(0) / channels;
  Taps block[kBlock / kFloatLanes];
  for (int64_t first = range.begin; first < range.end;) {
    const int64_t sample = first / points;
    const int64_t count =
        std::min({kBlock, range.end - first, (sample + 1) * points - first});
    for (int64_t i = 0; i < count; i += kFloatLanes) {
      Locate(op, context.input(1).data<float>() + (first + i) * image.size(),
             count - i, image, block[i / kFloatLanes]);
    }
    const float* plane = x.data<float>() + sample * channels * pixels;
    float* y = context.output(0).mutable_data<float>() +
               sample * channels * points + first % points;
    for (int64_t c = 0; c < channels; ++c, plane += pixels, y += points) {
      ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
        StoreUpTo(Read(block[i / kFloatLanes], plane), y + i, lanes);
      });
    }
    first += count;
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(SamplePoints);

absl::Status RunGridSample(const GridSampleOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  if (x.size() / x.dim(0) / x.dim(1) > std::numeric_limits<int32_t>::max())
    return Unsupported("an image has more than 2^31 pixels");
  context.ParallelRanges(
      context.output(0).size() / x.dim(1), 4 * (x.dim(1) + 1),
      [&](IndexRange points, int /*thread*/) {
        HWY_DYNAMIC_DISPATCH(SamplePoints)(op, context, points);
      });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateGridSample(const GridSampleOp& op,
                                        const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  ABSL_RETURN_IF_ERROR(request.RequireType(1, DataType::kFloat));
  return SimpleKernel(
      [&op](RunContext& context) { return RunGridSample(op, context); });
}

}  // namespace

void AddGridSampleKernels(KernelTable& table) { table.Add(CreateGridSample); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
