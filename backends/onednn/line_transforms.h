// The transforms of LineWinograd, at the points 0, 1, -1, 2, -2, 1/2, -1/2 and
// infinity.

#ifndef ORTOLAN_BACKENDS_ONEDNN_LINE_TRANSFORMS_H_
#define ORTOLAN_BACKENDS_ONEDNN_LINE_TRANSFORMS_H_

#include <cstdint>

#include "backends/onednn/gemm.h"
#include "runtime/ops/window.h"

namespace ortolan::onednn {

inline constexpr int kLineOutputs = 4;
inline constexpr int kLinePositions = 8;

// Each image is cut into segments, and each segment into one line for each
// phase of the dilation. A line is `tiles` tiles of outputs, and takes slots()
// rows in the matrix of each position.
struct LineLayout {
  int64_t groups() const { return CeilDiv(window.kernel - 1, kLineOutputs); }
  int positions() const {
    return window.kernel % kLineOutputs == 1 ? kLinePositions
                                             : kLinePositions - 1;
  }
  int64_t depth() const { return groups() * channels; }
  int64_t slots() const { return tiles + groups() - 1; }
  int64_t segment_outputs() const {
    return tiles * kLineOutputs * window.dilation;
  }
  int64_t ImageOf(int64_t line) const {
    return line / window.dilation / segments;
  }
  int64_t FirstOutputOf(int64_t line) const {
    return line / window.dilation % segments * segment_outputs() +
           line % window.dilation;
  }

  WindowAxis window;
  int64_t channels = 0;
  int64_t filters = 0;
  int64_t segments = 0;
  int64_t tiles = 0;
  // From one position's matrix to the next.
  int64_t input_stride = 0;
  int64_t product_stride = 0;
};

// One panel, whose rows run over the taps and then the channels, to a panel of
// depth() rows for each of seven positions, `stride` apart. A fifth tap gives
// the panel `eighth`, with a row per channel.
void TransformLineWeights(const LineLayout& layout, const float* panel,
                          float* transformed, int64_t stride, float* eighth);

// To slots() rows of channels.
void TransformLineInputs(const LineLayout& layout, const float* x, int64_t line,
                         float* transformed);

struct LineResult {
  // These three are for all the filters. The bias may be null.
  float* y = nullptr;
  const float* bias = nullptr;
  Finish finish;
  // The filters that the products' columns stand for.
  IndexRange columns;
};

void TransformLineOutputs(const LineLayout& layout, const float* products,
                          int64_t line, const LineResult& result);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_LINE_TRANSFORMS_H_
