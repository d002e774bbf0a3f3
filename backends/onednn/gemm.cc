#include "backends/onednn/gemm.h"

#include <algorithm>
#include <vector>

#include "backends/onednn/bfloat16.h"
#include "backends/onednn/strip.h"

namespace ortolan::onednn {
namespace {

// This much of the left-hand matrix stays in the second-level cache.
constexpr int64_t kResidentFloats = 48 << 10;

}  // namespace

void MultiplyBlock(const Product& product, IndexRange rows,
                   IndexRange columns) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  // Depths count the rows of the panels. Each may meet two words of a left-hand
  // row.
  const bool paired = product.b.paired;
  const int64_t depth = product.b.depth / (paired ? 2 : 1);
  const bool narrows = paired && MultipliesBfloat16();
  const int64_t words = paired && !narrows ? 2 : 1;
  const int64_t pieces = std::max<int64_t>(
      (depth * words + product.b.piece_depth / 2) / product.b.piece_depth, 1);
  const int64_t piece_depth = RoundUp(CeilDiv(depth, pieces), 16);
  const int64_t panel_width = PanelWidth();
  const int64_t width = StripWidth(rows.size());
  const auto weights = [&](int64_t k, int64_t column) {
    return product.b.data + column * depth + k * panel_width;
  };

  Strip strip{.a_stride = product.a_stride,
              .rows = rows.size(),
              .panel_stride = depth * panel_width,
              .c_stride = product.c_stride};
  const float* left = product.a + rows.begin * product.a_stride;
  const auto multiply = [&](int64_t k, int64_t column, const float* upcoming) {
    const int64_t offset = rows.begin * product.c_stride + column;
    if (!narrows) strip.a = left + k * words;
    strip.depth = std::min(piece_depth, depth - k);
    strip.b = weights(k, column);
    strip.columns = std::min(width, columns.end - column);
    strip.c = product.c + offset;
    strip.bias =
        k == 0 && product.bias != nullptr ? product.bias + column : nullptr;
    strip.accumulate = k > 0 || product.accumulate;
    strip.finish = k + strip.depth == depth ? product.finish : Finish();
    if (strip.finish.residual != nullptr) strip.finish.residual += offset;
    // With so few rows, the weights are a plain stream that the processor
    // follows by itself.
    strip.upcoming = upcoming;
    strip.upcoming_floats = rows.size() > 2 ? strip.depth * panel_width : 0;
    paired ? MultiplyPairedStrip(strip) : MultiplyStrip(strip);
  };

  if (!narrows &&
      (pieces == 1 || rows.size() * depth * words <= kResidentFloats)) {
    for (int64_t column = columns.begin; column < columns.end;
         column += width) {
      int64_t k = 0;
      do {
        multiply(k, column, weights(std::min(k + piece_depth, depth), column));
      } while ((k += piece_depth) < depth);
    }
    return;
  }
  for (int64_t k = 0; k < depth; k += piece_depth) {
    if (narrows) {
      // At most a block's rows by a piece's depth.
      thread_local std::vector<float> narrowed;
      strip.a_stride = piece_depth;
      narrowed.resize(
          std::max<size_t>(narrowed.size(), rows.size() * piece_depth));
      strip.a = narrowed.data();
      for (int64_t i = 0; i < rows.size(); ++i)
        NarrowRow(left + i * product.a_stride + 2 * k,
                  std::min(piece_depth, depth - k),
                  narrowed.data() + i * piece_depth);
    }
    for (int64_t column = columns.begin; column < columns.end;
         column += width) {
      const int64_t next = column + width;
      multiply(k, column,
               next < columns.end ? weights(k, next)
               : k + piece_depth < depth
                   ? weights(k + piece_depth, columns.begin)
                   : weights(0, next));
    }
  }
}

}  // namespace ortolan::onednn
