// GridSample. The taps of a block of points are worked out once, for all
// channels.

#include <algorithm>
#include <cmath>

#include "runtime/backend/kernel_table.h"
#include "runtime/ops/grid.h"
#include "runtime/ops/interpolation.h"

namespace ortolan::onednn {
namespace {

constexpr int64_t kBlock = 128;

// A point reads the first `count` of its taps: those that are not zeros.
template <int kTaps>
struct Point {
  int count;
  // Zero, or NaN for a point that is.
  float initial;
  float weights[kTaps];
  int64_t offsets[kTaps];
};

constexpr int Power(int base, int exponent) {
  return exponent == 0 ? 1 : base * Power(base, exponent - 1);
}

// `kWidth` taps along each of `kAxes` axes.
template <int kWidth, int kAxes>
void Locate(const GridSampleOp& op, const float* coordinates,
            const int64_t* sizes, Point<Power(kWidth, kAxes)>& point) {
  float weights[kAxes][kWidth];
  int64_t pixels[kAxes][kWidth];
  point.count = 0;
  point.initial = NAN;
  for (int axis = 0; axis < kAxes; ++axis) {
    const float position =
        op.Position(coordinates[kAxes - 1 - axis], sizes[axis]);
    if (std::isnan(position)) return;
    auto base =
        kWidth == 1 ? std::llrint(position) : static_cast<int64_t>(position);
    if (kWidth > 1 && static_cast<float>(base) > position) --base;
    const float fraction = position - static_cast<float>(base);
    for (int i = 0; i < kWidth; ++i) {
      const int step = i - (kWidth - 1) / 2;
      pixels[axis][i] = op.Pixel(base + step, sizes[axis]);
      weights[axis][i] =
          kWidth == 1 ? 1
          : kWidth == 2
              ? (i == 0 ? 1 - fraction : fraction)
              : static_cast<float>(CubicWeight(
                    fraction - static_cast<float>(step), op.kCubicCoefficient));
    }
  }
  point.initial = 0;
  int count = 0;
  for (int tap = 0; tap < Power(kWidth, kAxes); ++tap) {
    float weight = 1;
    int64_t offset = 0;
    bool inside = true;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int i = tap / Power(kWidth, kAxes - 1 - axis) % kWidth;
      weight *= weights[axis][i];
      offset = offset * sizes[axis] + pixels[axis][i];
      inside &= pixels[axis][i] >= 0;
    }
    point.weights[count] = weight;
    point.offsets[count] = offset;
    count += inside;
  }
  point.count = count;
}

template <int kTaps>
float Read(const Point<kTaps>& point, const float* image) {
  float sum = point.initial;
  if (point.count == kTaps) {
    for (int i = 0; i < kTaps; ++i)
      sum += point.weights[i] * image[point.offsets[i]];
  } else {
    for (int i = 0; i < point.count; ++i)
      sum += point.weights[i] * image[point.offsets[i]];
  }
  return sum;
}

template <int kWidth, int kAxes>
void Sample(const GridSampleOp& op, const RunContext& context) {
  const Tensor& x = context.input(0);
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.size() / x.dim(0) / channels;
  const int64_t points = context.output(0).size() / x.dim(0) / channels;
  const int64_t blocks = CeilDiv(points, kBlock);
  context.ParallelRanges(
      x.dim(0) * blocks,
      std::min(points, kBlock) * (channels + 4) * kWidth * kAxes,
      [&](IndexRange range, int /*thread*/) {
        Point<Power(kWidth, kAxes)> block[kBlock];
        for (int64_t task = range.begin; task < range.end; ++task) {
          const int64_t sample = task / blocks;
          const int64_t first = task % blocks * kBlock;
          const int64_t count = std::min(kBlock, points - first);
          const float* grid = context.input(1).data<float>() +
                              (sample * points + first) * kAxes;
          for (int64_t i = 0; i < count; ++i)
            Locate<kWidth, kAxes>(op, grid + i * kAxes, &x.shape()[2],
                                  block[i]);
          for (int64_t plane = sample * channels;
               plane < (sample + 1) * channels; ++plane) {
            const float* image = x.data<float>() + plane * pixels;
            float* y = context.output(0).mutable_data<float>() +
                       plane * points + first;
            for (int64_t i = 0; i < count; ++i) y[i] = Read(block[i], image);
          }
        }
      });
}

absl::Status RunGridSample(const GridSampleOp& op, RunContext& context) {
  // By mode, and then by the number of axes.
  static constexpr void (*kSamplers[3][3])(const GridSampleOp&,
                                           const RunContext&) = {
      {Sample<1, 1>, Sample<1, 2>, Sample<1, 3>},
      {Sample<2, 1>, Sample<2, 2>, Sample<2, 3>},
      {Sample<4, 1>, Sample<4, 2>, Sample<4, 3>}};
  kSamplers[static_cast<int>(op.mode)][context.rank(0) - 3](op, context);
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
