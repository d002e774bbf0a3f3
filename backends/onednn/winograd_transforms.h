// The three transforms round the products of backends/onednn/winograd.h.

#ifndef ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_TRANSFORMS_H_
#define ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_TRANSFORMS_H_

#include <cstdint>

#include "backends/onednn/gemm.h"
#include "runtime/ops/window.h"

namespace ortolan::onednn {

// Along one axis, a tile makes four outputs from six inputs and three taps.
inline constexpr int kWinogradOutputs = 4;
inline constexpr int kWinogradInputs = 6;
inline constexpr int kWinogradTaps = 3;

struct WinogradAxis {
  // A tile's outputs start here, and lie one dilation apart.
  int64_t FirstOutput(int64_t tile) const {
    if (window.kernel == 1) return tile;
    return window.dilation == 1
               ? tile * kWinogradOutputs
               : tile / window.dilation * kWinogradOutputs * window.dilation +
                     tile % window.dilation;
  }

  WindowAxis window;
  // In floats, in floats, and in taps.
  int64_t input_stride;
  int64_t output_stride;
  int64_t tap_stride;
  // Of three taps each.
  int64_t groups;
  int64_t tiles;
};

// At each position of a tile there is one product, of [tiles, depth] by
// [depth, filters]. Depth runs over the groups of taps, and within each over
// the channels, and is cut into pieces.
struct WinogradLayout {
  bool two_axes() const { return outer.window.kernel > 1; }
  int positions() const {
    return kWinogradInputs * (two_axes() ? kWinogradInputs : 1);
  }

  // The inner one is always transformed.
  WinogradAxis outer;
  WinogradAxis inner;
  int64_t input_image;
  int64_t output_image;
  int64_t channels;
  // To whole vectors.
  int64_t padded_channels;
  int64_t filters;
  int64_t depth;
  int64_t piece_depth;
  int64_t pieces;
  // From one position's matrix to the next.
  int64_t input_stride;
  int64_t weight_stride;
  int64_t product_stride;
};

struct WinogradOperands {
  const float* x;
  // Rows run over the taps, and within each over the channels.
  Panels weights;
  const float* bias;
  Finish finish;
  float* y;
};

// Writes [piece][position][tile][piece_depth].
void TransformInputs(const WinogradLayout& layout, const float* x,
                     IndexRange tiles, float* inputs);

// Writes one panel's `depths` for each of the six positions in one row of a
// tile.
void TransformWeights(const WinogradLayout& layout, const float* panel,
                      IndexRange depths, int row, float* weights);

// For a 3 by 3 kernel and tiles too few to repay storing transformed weights.
// Does one panel's TransformWeights and products together, in registers.
inline constexpr int kFewTiles = 4;
inline constexpr int64_t kFewTilesPieceDepth = 64;
void MultiplyFewTiles(const WinogradLayout& layout, const float* panel,
                      int64_t columns, const float* inputs, int64_t tiles,
                      float* products);

// Reads [position][tile][PanelWidth()], for the filters from `column` on.
void TransformOutputs(const WinogradLayout& layout, const float* products,
                      IndexRange tiles, int64_t column,
                      const WinogradOperands& operands);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_TRANSFORMS_H_
