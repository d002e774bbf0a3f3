#include "backends/onednn/line_transforms.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/line_transforms.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Two opposite points. The other four points that are not 0 are the roots of
// x^4 + a * x^2 + b.
struct PointPair {
  // What turns the Lagrange polynomial of either point into one that is 1
  // there.
  constexpr float scale() const {
    return 1 / (2 * point * point * ((point * point + a) * point * point + b));
  }

  float point;
  float a;
  float b;
};
constexpr PointPair kPairs[] = {
    {1, -4.25f, 1}, {2, -1.25f, 0.25f}, {0.5f, -5, 4}};

// A dilated line is too scattered for the processor to follow by itself, so
// this fetches the rows of a later tile. They need not exist.
HWY_INLINE void PrefetchTile(const float* tile, int64_t row_step,
                             int64_t count) {
  constexpr int kRowsAhead = 3 * kLineOutputs;
  constexpr int64_t kLineFloats = 16;
  for (int64_t i = 0; i < count; i += kLineFloats) {
#pragma unroll
    for (int row = kRowsAhead; row < kRowsAhead + kLineOutputs; ++row)
      hwy::Prefetch(tile + row * row_step + i);
  }
}

// Writes the positions of one tile, whose inputs `load` gives.
template <typename Load>
HWY_INLINE void TransformTile(Load load, bool eighth, float* to, int64_t stride,
                              int64_t count) {
  const Floats d[] = {load(0), load(1), load(2), load(3),
                      load(4), load(5), load(6)};
  StoreUpTo(hn::MulAdd(d[4] - d[2], Splat(5.25f), d[0] - d[6]), to, count);
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const auto [point, a, b] = kPairs[i];
    const Floats even =
        hn::MulAdd(Splat(a), d[4], hn::MulAdd(Splat(b), d[2], d[6]));
    const Floats odd =
        hn::MulAdd(Splat(a), d[3], hn::MulAdd(Splat(b), d[1], d[5]));
    StoreUpTo(hn::MulAdd(Splat(point), odd, even), to + (2 * i + 1) * stride,
              count);
    StoreUpTo(hn::NegMulAdd(Splat(point), odd, even), to + (2 * i + 2) * stride,
              count);
  }
  if (eighth)
    StoreUpTo(hn::MulAdd(d[3] - d[5], Splat(5.25f), load(7) - d[1]),
              to + 7 * stride, count);
}

}  // namespace

void TransformLineWeightsHere(const LineLayout& layout, const float* panel,
                              float* transformed, int64_t stride,
                              float* eighth) {
  const int64_t tap_size = layout.channels * kPanelFloats;
  for (int64_t group = 0; group < layout.groups(); ++group) {
    const int64_t taps = group + 1 < layout.groups()
                             ? kLineOutputs
                             : layout.window.kernel - group * kLineOutputs;
    const float* from = panel + group * kLineOutputs * tap_size;
    float* to = transformed + group * tap_size;
    for (int64_t i = 0; i < tap_size; i += kFloatLanes) {
      const auto tap = [&](int t) HWY_ATTR {
        return t < taps ? hn::LoadU(FloatTag(), from + t * tap_size + i)
                        : Splat(0);
      };
      const Floats g[] = {tap(0), tap(1), tap(2), tap(3), tap(4)};
      hn::StoreU(g[0], FloatTag(), to + i);
#pragma unroll
      for (int p = 0; p < 3; ++p) {
        const Floats point = Splat(kPairs[p].point);
        const Floats square = point * point;
        const Floats even =
            hn::MulAdd(hn::MulAdd(g[4], square, g[2]), square, g[0]);
        const Floats odd = hn::MulAdd(g[3], square, g[1]);
        hn::StoreU(hn::MulAdd(point, odd, even) * Splat(kPairs[p].scale()),
                   FloatTag(), to + (2 * p + 1) * stride + i);
        hn::StoreU(hn::NegMulAdd(point, odd, even) * Splat(kPairs[p].scale()),
                   FloatTag(), to + (2 * p + 2) * stride + i);
      }
      if (taps > kLineOutputs) hn::StoreU(g[4], FloatTag(), eighth + i);
    }
  }
}

void TransformLineInputsHere(const LineLayout& layout, const float* x,
                             int64_t line, float* transformed) {
  const int64_t channels = layout.channels;
  const int64_t length = layout.window.input;
  const int64_t dilation = layout.window.dilation;
  const int64_t stride = layout.input_stride;
  const bool eighth = layout.positions() == kLinePositions;
  const float* image = x + layout.ImageOf(line) * length * channels;
  int64_t first = layout.window.At(layout.FirstOutputOf(line), 0);
  for (int64_t slots = layout.slots(); slots > 0;
       --slots, first += kLineOutputs * dilation, transformed += channels) {
    if (first >= 0 && first + (kLinePositions - 1) * dilation < length) {
      const float* from = image + first * channels;
      PrefetchTile(from + kLineOutputs * dilation * channels,
                   dilation * channels, channels);
      ForEachVector(channels, [&](int64_t c, int64_t count) HWY_ATTR {
        TransformTile(
            [&](int i) HWY_ATTR {
              return LoadUpTo(from + i * dilation * channels + c, count);
            },
            eighth, transformed + c, stride, count);
      });
      continue;
    }
    for (int64_t c = 0; c < channels; c += kFloatLanes) {
      const auto load = [&](int i) HWY_ATTR {
        const int64_t at = first + i * dilation;
        return at >= 0 && at < length
                   ? LoadUpTo(image + at * channels + c, channels - c)
                   : Splat(0);
      };
      TransformTile(load, eighth, transformed + c, stride, channels - c);
    }
  }
}

void TransformLineOutputsHere(const LineLayout& layout, const float* products,
                              int64_t line, const LineResult& shared) {
  const LineResult result = shared;
  const int64_t dilation = layout.window.dilation;
  const int64_t stride = layout.product_stride;
  const int64_t step = dilation * layout.filters;
  const bool eighth = layout.positions() == kLinePositions;
  const int64_t first = layout.FirstOutputOf(line);
  if (first >= layout.window.output) return;
  int64_t offset =
      (layout.ImageOf(line) * layout.window.output + first) * layout.filters +
      result.columns.begin;
  for (int64_t left = std::min(CeilDiv(layout.window.output - first, dilation),
                               layout.tiles * kLineOutputs);
       left > 0; left -= kLineOutputs, offset += kLineOutputs * step,
               products += result.columns.size()) {
    PrefetchTile(result.y + offset, step, result.columns.size());
    if (result.finish.residual != nullptr)
      PrefetchTile(result.finish.residual + offset, step,
                   result.columns.size());
    ForEachVector(
        result.columns.size(), [&](int64_t c, int64_t count) HWY_ATTR {
          const auto product = [&](int position) HWY_ATTR {
            return LoadUpTo(products + position * stride + c, count);
          };
          const Floats bias =
              result.bias != nullptr
                  ? LoadUpTo(result.bias + result.columns.begin + c, count)
                  : Splat(0);
          Floats y[] = {bias + product(0), bias, bias,
                        eighth ? bias + product(7) : bias};
#pragma unroll
          for (int i = 0; i < 3; ++i) {
            const float point = kPairs[i].point;
            const Floats sum = product(2 * i + 1) + product(2 * i + 2);
            const Floats difference = product(2 * i + 1) - product(2 * i + 2);
            y[0] += sum;
            y[1] = hn::MulAdd(Splat(point), difference, y[1]);
            y[2] = hn::MulAdd(Splat(point * point), sum, y[2]);
            y[3] = hn::MulAdd(Splat(point * point * point), difference, y[3]);
          }
#pragma unroll
          for (int i = 0; i < kLineOutputs; ++i) {
            if (i >= left) continue;
            const int64_t at = offset + i * step + c;
            if (result.finish.residual != nullptr)
              y[i] += LoadUpTo(result.finish.residual + at, count);
            StoreUpTo(result.finish.clamps
                          ? Clamp(y[i], result.finish.low, result.finish.high)
                          : y[i],
                      result.y + at, count);
          }
        });
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(TransformLineWeightsHere);
HWY_EXPORT(TransformLineInputsHere);
HWY_EXPORT(TransformLineOutputsHere);

void TransformLineWeights(const LineLayout& layout, const float* panel,
                          float* transformed, int64_t stride, float* eighth) {
  HWY_DYNAMIC_DISPATCH(TransformLineWeightsHere)(layout, panel, transformed,
                                                 stride, eighth);
}
void TransformLineInputs(const LineLayout& layout, const float* x, int64_t line,
                         float* transformed) {
  HWY_DYNAMIC_DISPATCH(TransformLineInputsHere)(layout, x, line, transformed);
}
void TransformLineOutputs(const LineLayout& layout, const float* products,
                          int64_t line, const LineResult& result) {
  HWY_DYNAMIC_DISPATCH(TransformLineOutputsHere)(layout, products, line,
                                                 result);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
