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
  const float* bias = nullptr;
  bool accumulate = false;
  Finish finish;
  // What to fetch into the cache meanwhile. Need not be valid memory.
  const float* upcoming = nullptr;
  int64_t upcoming_floats = 0;
};

// One panel, or several where the rows are too few to fill the registers.
int64_t StripWidth(int64_t rows);

void MultiplyStrip(const Strip& strip);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_STRIP_H_
