// The innermost level of float products: register tiles down one panel.

#ifndef ORTOLAN_BACKENDS_ONEDNN_STRIP_H_
#define ORTOLAN_BACKENDS_ONEDNN_STRIP_H_

#include <cstdint>

#include "backends/onednn/gemm.h"

namespace ortolan::onednn {

// c = finish(a * b + bias (+ c)) for `rows` by `columns` elements.
struct Strip {
  const float* a = nullptr;
  int64_t a_stride = 0;
  int64_t rows = 0;
  int64_t depth = 0;
  // `depth` rows of PanelWidth() floats. Further panels lie `panel_stride`
  // apart.
  const float* b = nullptr;
  int64_t panel_stride = 0;
  // At most StripWidth(rows).
  int64_t columns = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  // Multiply the columns of a * b. May be null.
  const float* scales = nullptr;
  const float* bias = nullptr;
  bool accumulate = false;
  Finish finish;
  // What to fetch into the cache meanwhile. Need not be valid memory.
  const float* upcoming = nullptr;
  int64_t upcoming_floats = 0;
};

// The strip that adds the terms `depths` to some columns of a product, from
// `row` down. It lacks its left-hand rows and what to fetch.
inline Strip StripOf(const Product& product, int64_t row, IndexRange depths,
                     IndexRange columns) {
  const Panels& b = product.b;
  const int64_t depth = b.paired ? CeilDiv(b.depth, 2) : b.depth;
  const int64_t offset = row * product.c_stride + columns.begin;
  const auto from = [](const float* values, int64_t index) {
    return values != nullptr ? values + index : nullptr;
  };
  Strip strip{
      .depth = depths.size(),
      .b = b.data + columns.begin * depth + depths.begin * PanelWidth(),
      .panel_stride = depth * PanelWidth(),
      .columns = columns.size(),
      .c = product.c + offset,
      .c_stride = product.c_stride,
      .scales = from(b.scales, columns.begin),
      .bias = depths.begin == 0 ? from(product.bias, columns.begin) : nullptr,
      .accumulate = depths.begin > 0 || product.accumulate,
      .finish = depths.end == depth ? product.finish : Finish()};
  strip.finish.residual = from(strip.finish.residual, offset);
  return strip;
}

// Aligned memory that is the calling thread's until it next calls this. For
// copies of a block, whose size is bounded.
float* ThreadFloats(int64_t count);

// One panel, or several where the rows are too few to fill the registers.
int64_t StripWidth(int64_t rows);

void MultiplyStrip(const Strip& strip);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_STRIP_H_
