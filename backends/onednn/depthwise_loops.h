// The vector loops of depthwise convolution.

#ifndef ORTOLAN_BACKENDS_ONEDNN_DEPTHWISE_LOOPS_H_
#define ORTOLAN_BACKENDS_ONEDNN_DEPTHWISE_LOOPS_H_

#include "backends/onednn/channels_last.h"
#include "backends/onednn/gemm.h"

namespace ortolan::onednn {

// Output pixels of one image.
struct DepthwiseRegion {
  const Plane* plane;
  const float* x;
  // Each output channel reads this many inputs. Over 1 only where CanSlide.
  int64_t group_width;
  // [taps][group_width][channels].
  const float* weights;
  const float* bias;
  Finish finish;
  float* y;
  IndexRange channels;
  IndexRange rows;
  IndexRange columns;
  // For ConvolveRegion, the taps that all the windows have inside the input.
  IndexRange row_taps;
  IndexRange column_taps;
};

void ConvolveRegion(const DepthwiseRegion& region);

// For the usual windows, which overlap: loads each input once for all the
// outputs in a row that read it. The region may include padding.
inline constexpr int kSlidingPixels = 7;
bool CanSlide(const WindowAxis& width, int64_t group_width);
void SlideOverRegion(const DepthwiseRegion& region);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_DEPTHWISE_LOOPS_H_
