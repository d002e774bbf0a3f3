#include "backends/onednn/winograd_transforms.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/winograd_transforms.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"
#include "backends/onednn/winograd_points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Where a tile lies.
struct TilePlace {
  TilePlace(const WinogradLayout& layout, int64_t tile)
      : image(tile / layout.inner.tiles / layout.outer.tiles),
        outer(layout.outer.FirstOutput(tile / layout.inner.tiles %
                                       layout.outer.tiles)),
        inner(layout.inner.FirstOutput(tile % layout.inner.tiles)) {}

  int64_t image;
  int64_t outer;
  int64_t inner;
};

// The offsets of `Count` positions along an axis, negative outside [0, size).
template <int Count>
struct Offsets {
  Offsets(int64_t first, int64_t step, int64_t size, int64_t stride) {
    for (int i = 0; i < Count; ++i, first += step)
      at[i] = first >= 0 && first < size ? first * stride : -1;
  }
  bool inside() const { return at[0] >= 0 && at[Count - 1] >= 0; }

  int64_t at[Count];
};

template <int Count>
Offsets<Count> InputOffsets(const WinogradAxis& axis, int64_t output,
                            int64_t group) {
  const WindowAxis& window = axis.window;
  // Inputs that only the missing taps of a short last group would meet are left
  // out.
  const int64_t reach =
      window.At(output, window.kernel - 1) + (kOut - 1) * window.dilation + 1;
  return {window.At(output, group * kTaps), window.dilation,
          std::min(window.input, reach), axis.input_stride};
}

// One vector of channels. `Inside` promises a whole one and no padding.
template <int Rows, bool Inside>
HWY_INLINE void TransformInputVector(const float* x, const Offsets<Rows>& rows,
                                     const Offsets<kIn>& columns, int64_t count,
                                     float* to, int64_t stride) {
  const auto load = [&](int i, int j) HWY_ATTR {
    if (Inside) return hn::LoadU(FloatTag(), x + rows.at[i] + columns.at[j]);
    return (rows.at[i] | columns.at[j]) < 0
               ? Splat(0)
               : LoadUpTo(x + rows.at[i] + columns.at[j], count);
  };
  const auto store = [&](int, Floats value) HWY_ATTR {
    hn::StoreU(value, FloatTag(), to);
    to += stride;
  };
  if constexpr (Rows == 1) {
    InputTransform([&](int j) HWY_ATTR { return load(0, j); }, store);
  } else {
    Floats half[kIn][kIn];
#pragma nounroll
    for (int i = 0; i < kIn; ++i)
      InputTransform([&](int j) HWY_ATTR { return load(i, j); },
                     [&](int j, Floats value) HWY_ATTR { half[i][j] = value; });
#pragma nounroll
    for (int j = 0; j < kIn; ++j) {
      InputTransform([&](int i) HWY_ATTR { return half[i][j]; },
                     [&](int i, Floats value) HWY_ATTR {
                       hn::StoreU(value, FloatTag(),
                                  to + (i * kIn + j) * stride);
                     });
    }
  }
}

template <int Rows>
void TransformInputTiles(const WinogradLayout& shared, const float* x,
                         IndexRange tiles, float* inputs) {
  const WinogradLayout layout = shared;
  const int64_t piece_stride = Rows * kIn * layout.input_stride;
  for (int64_t tile = tiles.begin; tile < tiles.end;
       ++tile, inputs += layout.piece_depth) {
    const TilePlace place(layout, tile);
    const float* image = x + place.image * layout.input_image;
    float* piece = inputs;
    int64_t depth = 0;
    for (int64_t outer = 0; outer < layout.outer.groups; ++outer) {
      const Offsets<Rows> rows =
          InputOffsets<Rows>(layout.outer, place.outer, outer);
      for (int64_t inner = 0; inner < layout.inner.groups; ++inner) {
        const Offsets<kIn> columns =
            InputOffsets<kIn>(layout.inner, place.inner, inner);
        const bool inside = rows.inside() && columns.inside();
        for (int64_t channel = 0; channel < layout.channels;
             channel += kFloatLanes) {
          const int64_t count = layout.channels - channel;
          if (inside && count >= kFloatLanes) {
            TransformInputVector<Rows, true>(image + channel, rows, columns,
                                             count, piece + depth,
                                             layout.input_stride);
          } else {
            TransformInputVector<Rows, false>(image + channel, rows, columns,
                                              count, piece + depth,
                                              layout.input_stride);
          }
          if ((depth += kFloatLanes) < layout.piece_depth) continue;
          depth = 0;
          piece += piece_stride;
        }
      }
    }
  }
}

template <int Rows>
void TransformOutputTiles(const WinogradLayout& shared, const float* products,
                          IndexRange tiles, int64_t column,
                          const WinogradOperands& operands) {
  const WinogradLayout layout = shared;
  const Finish finish = operands.finish;
  float* y = operands.y;
  const int64_t stride = layout.product_stride;
  const auto outputs = []<int Count>(const WinogradAxis& axis, int64_t first) {
    return Offsets<Count>(first, axis.window.dilation, axis.window.output,
                          axis.output_stride);
  };
  for (int64_t tile = tiles.begin; tile < tiles.end;
       ++tile, products += kPanelFloats) {
    const TilePlace place(layout, tile);
    const auto rows =
        outputs.template operator()<Rows>(layout.outer, place.outer);
    const auto columns =
        outputs.template operator()<kOut>(layout.inner, place.inner);
    ForEachVector(
        std::min(kPanelFloats, layout.filters - column),
        [&](int64_t lane, int64_t count) HWY_ATTR {
          const Floats bias =
              operands.bias != nullptr
                  ? LoadUpTo(operands.bias + column + lane, count)
                  : Splat(0);
          const auto load = [&](int position) HWY_ATTR {
            return hn::LoadU(FloatTag(), products + position * stride + lane);
          };
          Floats half[Rows][kIn];
          if constexpr (Rows == 1) {
            Unrolled<kIn>([&](int j) HWY_ATTR { half[0][j] = load(j); });
          } else {
#pragma nounroll
            for (int j = 0; j < kIn; ++j)
              OutputTransform([&](int i) HWY_ATTR { return load(i * kIn + j); },
                              [&](int i, Floats value)
                                  HWY_ATTR { half[i][j] = value; });
          }
#pragma nounroll
          for (int i = 0; i < Rows && rows.at[i] >= 0; ++i) {
            const int64_t start =
                place.image * layout.output_image + rows.at[i] + column + lane;
            OutputTransform(
                [&](int j) HWY_ATTR { return half[i][j]; },
                [&](int j, Floats value) HWY_ATTR {
                  if (columns.at[j] < 0) return;
                  value += bias;
                  if (finish.residual != nullptr)
                    value += LoadUpTo(finish.residual + start + columns.at[j],
                                      count);
                  StoreUpTo(finish.clamps
                                ? Clamp(value, finish.low, finish.high)
                                : value,
                            y + start + columns.at[j], count);
                });
          }
        });
  }
}

// `taps[i][j]` has `floats` consecutive weights. `Mixes` says whether this row
// of the tile is the outer transform at `point`, rather than just taps[0].
template <bool Mixes>
HWY_INLINE void TransformWeightRun(const float* const (&taps)[kTaps][kTaps],
                                   int64_t floats, float point, float* to,
                                   int64_t stride) {
  const FloatTag d;
  const float* from[kTaps][kTaps];
  std::memcpy(from, taps, sizeof(from));
  // Whole cache lines at a time, since the taps' lines compete for the same
  // sets.
  constexpr int kVectors = 2;
  for (int64_t at = 0; at < floats; at += kVectors * kFloatLanes) {
    Floats mixed[kTaps][kVectors];
    Unrolled<kTaps>([&](int j) HWY_ATTR {
      Unrolled<kVectors>([&](int v) HWY_ATTR {
        const auto load = [&](int i) HWY_ATTR {
          return hn::LoadU(d, from[i][j] + at + v * kFloatLanes);
        };
        mixed[j][v] = Mixes ? WeightAt(point, load) : load(0);
      });
    });
    Floats results[kIn][kVectors];
    Unrolled<kVectors>([&](int v) HWY_ATTR {
      WeightTransform([&](int j) HWY_ATTR { return mixed[j][v]; },
                      [&](int j, Floats value)
                          HWY_ATTR { results[j][v] = value; });
    });
    Unrolled<kIn>([&](int j) HWY_ATTR {
      Unrolled<kVectors>([&](int v) HWY_ATTR {
        hn::StoreU(results[j][v], d, to + j * stride + at + v * kFloatLanes);
      });
    });
  }
}

}  // namespace

void TransformInputsHere(const WinogradLayout& layout, const float* x,
                         IndexRange tiles, float* inputs) {
  (layout.two_axes() ? TransformInputTiles<kIn>
                     : TransformInputTiles<1>)(layout, x, tiles, inputs);
}

void TransformOutputsHere(const WinogradLayout& layout, const float* products,
                          IndexRange tiles, int64_t column,
                          const WinogradOperands& operands) {
  (layout.two_axes()
       ? TransformOutputTiles<kOut>
       : TransformOutputTiles<1>)(layout, products, tiles, column, operands);
}

void TransformWeightsHere(const WinogradLayout& layout, const float* panel,
                          IndexRange depths, int row, float* weights) {
  // Stands for the missing taps of a short last group, and for padded channels.
  constexpr int64_t kLongestRun = 64;
  static constexpr float kZeros[kLongestRun * kPanelFloats] = {};
  for (int64_t depth = depths.begin; depth < depths.end;) {
    const int64_t group = depth / layout.padded_channels;
    const int64_t channel = depth % layout.padded_channels;
    const bool real = channel < layout.channels;
    const int64_t run =
        std::min({kLongestRun, depths.end - depth,
                  (real ? layout.channels : layout.padded_channels) - channel});
    const int64_t first_outer =
        group / layout.inner.groups * kTaps + (row == kIn - 1 ? kTaps - 1 : 0);
    const int64_t first_inner = group % layout.inner.groups * kTaps;
    const float* taps[kTaps][kTaps];
    for (int i = 0; i < kTaps; ++i) {
      for (int j = 0; j < kTaps; ++j) {
        const bool present = real &&
                             first_outer + i < layout.outer.window.kernel &&
                             first_inner + j < layout.inner.window.kernel;
        const int64_t tap = (first_outer + i) * layout.outer.tap_stride +
                            (first_inner + j) * layout.inner.tap_stride;
        taps[i][j] =
            present ? panel + (tap * layout.channels + channel) * kPanelFloats
                    : kZeros;
      }
    }
    float* to = weights + (depth - depths.begin) * kPanelFloats;
    if (kPoints[row] != 0) {
      TransformWeightRun<true>(taps, run * kPanelFloats, kPoints[row], to,
                               layout.weight_stride);
    } else {
      TransformWeightRun<false>(taps, run * kPanelFloats, 0, to,
                                layout.weight_stride);
    }
    depth += run;
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(TransformInputsHere);
HWY_EXPORT(TransformWeightsHere);
HWY_EXPORT(TransformOutputsHere);

void TransformInputs(const WinogradLayout& layout, const float* x,
                     IndexRange tiles, float* inputs) {
  HWY_DYNAMIC_DISPATCH(TransformInputsHere)(layout, x, tiles, inputs);
}

void TransformWeights(const WinogradLayout& layout, const float* panel,
                      IndexRange depths, int row, float* weights) {
  HWY_DYNAMIC_DISPATCH(TransformWeightsHere)(layout, panel, depths, row,
                                             weights);
}

void TransformOutputs(const WinogradLayout& layout, const float* products,
                      IndexRange tiles, int64_t column,
                      const WinogradOperands& operands) {
  HWY_DYNAMIC_DISPATCH(TransformOutputsHere)(layout, products, tiles, column,
                                             operands);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
