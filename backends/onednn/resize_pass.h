// Resizing along one axis of a block that is in cache.

#ifndef ORTOLAN_BACKENDS_ONEDNN_RESIZE_PASS_H_
#define ORTOLAN_BACKENDS_ONEDNN_RESIZE_PASS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/ops/lanes.h"
#include "runtime/ops/resize.h"

namespace ortolan::onednn {

// y = a_weight * a + b_weight * b, added to y if `accumulate`.
void BlendPair(const float* a, float a_weight, const float* b, float b_weight,
               bool accumulate, int64_t count, float* y);

// y = the weighted sum of an even number of rows.
template <typename RowOfTap>
void Blend(int64_t taps, const float* weights, RowOfTap row_of, int64_t count,
           float* y) {
  for (int64_t tap = 0; tap < taps; tap += 2) {
    const float* a = row_of(tap);
    BlendPair(a, weights[tap], row_of(tap + 1), weights[tap + 1], tap > 0,
              count, y);
  }
}

// One tap moves items of any type. More interpolate floats.
struct AxisResizer {
  AxisResizer(ResizePass pass, const AxisLanes& lanes, size_t element_size);

  void Apply(const std::byte* x, std::byte* y) const;
  // Whether PickRows can be used.
  bool picks_by_windows() const {
    return taps == 1 && outer == 1 && !windows.empty();
  }
  // Applies itself to the given rows of x in turn, with no cost per row.
  void PickRows(const std::byte* x, absl::Span<const int64_t> rows,
                std::byte* y) const;
  size_t table_bytes() const;

  int64_t taps;
  int64_t outer;
  int64_t input;
  int64_t output;
  size_t item_bytes;
  // By output, and then by tap.
  std::vector<int64_t> indices;
  std::vector<float> weights;

  // Where items are four bytes and each vector of outputs reads within one
  // vector of inputs, as when enlarging: the start of each such window, and for
  // each tap a vector of lanes in it and one of weights.
  std::vector<int64_t> windows;
  std::vector<int32_t> window_lanes;
  std::vector<float> window_weights;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_RESIZE_PASS_H_
