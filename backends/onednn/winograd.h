// Winograd's F(4, 3) convolution along one axis or two, for strides of 1.
//
// A longer kernel counts as several of three taps, and a dilated one works on
// interleaved tiles. The weights are transformed a cache-sized piece at a time
// as they are needed: stored, they would be four times the size, and reading
// that costs more than computing it.

#ifndef ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_H_
#define ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/winograd_transforms.h"

namespace ortolan::onednn {

class Winograd {
 public:
  // Empty if the method does not apply, or the direct one would be as fast.
  static std::optional<Winograd> IfFaster(const Plane& plane, int threads);

  size_t scratch_bytes() const;
  size_t thread_scratch_bytes() const;
  void Run(const RunContext& context, const WinogradOperands& operands,
           float* scratch) const;

 private:
  Winograd(const Plane& plane, int threads);
  // In multiply-adds, with the transforms at their equivalent.
  double Cost() const;
  void MultiplyPanel(const WinogradOperands& operands, IndexRange tiles,
                     const float* inputs, int64_t column, float* scratch) const;
  void MultiplyPieces(const float* panel, int64_t panel_floats, int64_t columns,
                      const float* inputs, int64_t tiles, float* products,
                      float* scratch) const;
  int64_t InputFloats() const {
    return layout_.pieces * layout_.positions() * layout_.input_stride;
  }
  int64_t PanelScratchFloats() const;

  WinogradLayout layout_;
  int64_t tiles_;
  int64_t blocks_;
  int threads_;
  // The threads transform all inputs together and then share out the panels.
  // Otherwise each takes whole blocks of tiles.
  bool shares_inputs_;
  bool few_tiles_;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_WINOGRAD_H_
