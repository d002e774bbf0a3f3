// Winograd's F(4, 5) convolution along one axis, for long kernels.
//
// The kernel is cut into groups of four taps, the last of which may have five.
// Groups then lie exactly one tile apart, so each tile of the input is
// transformed once and the product reads it for every group. Without a fifth
// tap, the eighth of the products is zero and is left out.

#ifndef ORTOLAN_BACKENDS_ONEDNN_LINE_WINOGRAD_H_
#define ORTOLAN_BACKENDS_ONEDNN_LINE_WINOGRAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/line_transforms.h"

namespace ortolan::onednn {

class LineWinograd {
 public:
  // Empty if the method does not apply, or the lines are too short for it.
  static std::optional<LineWinograd> IfFaster(const Plane& plane, int threads);

  size_t scratch_bytes() const;
  size_t thread_scratch_bytes() const;
  // Passes every block of the result to `tail`.
  void Run(const RunContext& context, Panels weights, const Epilogue::Run& tail,
           float* scratch) const;

 private:
  LineWinograd(const WindowAxis& window, int64_t images, const Plane& plane,
               int threads);

  int64_t lines() const {
    return images_ * layout_.segments * layout_.window.dilation;
  }
  int64_t InputFloats() const { return kLinePositions * layout_.input_stride; }
  int64_t ProductFloats() const {
    return kLinePositions * layout_.product_stride;
  }
  int64_t WeightFloats(int64_t columns) const {
    return layout_.positions() * PanelsSize(layout_.depth(), columns);
  }
  // From the transformed inputs and weights to the result.
  void MultiplyLines(const RunContext& context, IndexRange lines,
                     IndexRange columns, const float* inputs,
                     const float* weights, const Epilogue::Run& tail,
                     float* products) const;
  void RunByLines(const RunContext& context, Panels weights,
                  const Epilogue::Run& tail, float* scratch) const;
  void RunByPanels(const RunContext& context, Panels weights,
                   const Epilogue::Run& tail, float* scratch) const;

  LineLayout layout_;
  int64_t images_;
  int threads_;
  // The lines that are multiplied together.
  int64_t block_lines_;
  // If they are all the lines, threads share out the filters and keep the
  // transformed weights in their own caches.
  bool by_panels_;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_LINE_WINOGRAD_H_
