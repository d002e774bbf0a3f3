// MultiplyFewTiles, of backends/onednn/winograd_transforms.h.

#include <algorithm>
#include <cstdint>

#include "backends/onednn/winograd_transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/winograd_few_tiles.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"
#include "backends/onednn/winograd_points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// One row of positions, for one vector of filters and one piece of the depth.
struct Pass {
  // The first tap that the row uses. The others are `tap_stride` apart.
  const float* weights;
  int64_t tap_stride;
  float point;
  int64_t depth;
  const float* inputs;
  int64_t input_stride;
  float* products;
  int64_t product_stride;
  bool accumulate;
  // Two cache lines are fetched from here for each row of the weights.
  const float* upcoming;
};

template <int Tiles, bool Mixes>
HWY_NOINLINE void RunPass(const Pass& pass) {
  const FloatTag d;
  const int64_t tap_stride = pass.tap_stride;
  const int64_t input_stride = pass.input_stride;
  const float point = pass.point;
  const float* weights = pass.weights;
  const float* inputs = pass.inputs;
  const float* upcoming = pass.upcoming;
  Floats sums[kIn][Tiles];
  for (auto& position : sums) {
    for (Floats& sum : position) sum = Splat(0);
  }
#pragma nounroll
  for (int64_t left = pass.depth; left > 0;
       --left, ++inputs, weights += kPanelFloats, upcoming += kPanelFloats) {
    // Keeps the compiler from stepping two addresses in a vector register.
    asm("" : "+r"(inputs));
    constexpr int kToSecondLevel = 2;
    __builtin_prefetch(upcoming, 0, kToSecondLevel);
    __builtin_prefetch(upcoming + 16, 0, kToSecondLevel);
    WeightTransform(
        [&](int j) HWY_ATTR {
          const auto load = [&](int i) HWY_ATTR {
            return hn::LoadU(d, weights + (i * kTaps + j) * tap_stride);
          };
          return Mixes ? WeightAt(point, load) : load(0);
        },
        [&](int j, Floats weight) HWY_ATTR {
          Unrolled<Tiles>([&](int tile) HWY_ATTR {
            sums[j][tile] = hn::MulAdd(
                Splat(inputs[j * input_stride + tile * kFewTilesPieceDepth]),
                weight, sums[j][tile]);
          });
        });
  }
  const bool accumulate = pass.accumulate;
  float* products = pass.products;
  const int64_t product_stride = pass.product_stride;
  Unrolled<kIn>([&](int j) HWY_ATTR {
    Unrolled<Tiles>([&](int tile) HWY_ATTR {
      float* to = products + j * product_stride + tile * kPanelFloats;
      hn::StoreU(accumulate ? sums[j][tile] + hn::LoadU(d, to) : sums[j][tile],
                 d, to);
    });
  });
}

template <bool Mixes>
constexpr decltype(&RunPass<1, Mixes>) kPasses[kFewTiles] = {
    RunPass<1, Mixes>, RunPass<2, Mixes>, RunPass<3, Mixes>, RunPass<4, Mixes>};

}  // namespace

void MultiplyFewTilesHere(const WinogradLayout& layout, const float* panel,
                          int64_t columns, const float* inputs, int64_t tiles,
                          float* products) {
  const int64_t tap_stride = layout.channels * kPanelFloats;
  Pass pass = {.tap_stride = tap_stride,
               .input_stride = layout.input_stride,
               .product_stride = layout.product_stride};
  for (int64_t first = 0; first < layout.channels; first += kFewTilesPieceDepth,
               inputs += kIn * kIn * layout.input_stride) {
    const int64_t end = std::min(first + kFewTilesPieceDepth, layout.channels);
    const float* next = end < layout.channels
                            ? panel + end * kPanelFloats
                            : panel + kTaps * kTaps * tap_stride;
    pass.depth = end - first;
    pass.accumulate = first > 0;
    // The first passes each fetch half a tap of the next piece.
    int half = 0;
    for (int64_t lane = 0; lane < columns; lane += kFloatLanes) {
      for (int row = 0; row < kIn;
           ++row, half += half < 2 * kTaps * kTaps - 1) {
        pass.weights = panel + first * kPanelFloats + lane +
                       (row == kIn - 1 ? (kTaps - 1) * kTaps * tap_stride : 0);
        pass.point = kPoints[row];
        pass.upcoming =
            next + half / 2 * tap_stride + half % 2 * kPanelFloats / 2;
        pass.inputs = inputs + row * kIn * layout.input_stride;
        pass.products = products + row * kIn * layout.product_stride + lane;
        (pass.point != 0 ? kPasses<true> : kPasses<false>)[tiles - 1](pass);
      }
    }
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultiplyFewTilesHere);

void MultiplyFewTiles(const WinogradLayout& layout, const float* panel,
                      int64_t columns, const float* inputs, int64_t tiles,
                      float* products) {
  HWY_DYNAMIC_DISPATCH(MultiplyFewTilesHere)(layout, panel, columns, inputs,
                                             tiles, products);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
