#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_PRODUCT_SPLIT_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_PRODUCT_SPLIT_H_

#include <algorithm>
#include <cstdint>

#include "runtime/base/arithmetic.h"

namespace ortolan::onednn {

// Shares the output of a product between threads, as a grid of rectangles.
class ProductSplit {
 public:
  // Columns are cut at multiples of `column_unit`. `work` counts multiply-adds.
  ProductSplit(int64_t rows, int64_t columns, int64_t column_unit, double work,
               int threads)
      : rows_(rows), columns_(columns), column_unit_(column_unit) {
    constexpr double kLeastWorkPerThread = 1 << 16;
    // Fetching a row or a column costs about as much as this many outputs.
    constexpr int64_t kFetchCost = 8;
    const auto parts = static_cast<int64_t>(
        std::clamp<double>(work / kLeastWorkPerThread, 1, threads));
    const int64_t units = CeilDiv(columns, column_unit);
    int64_t best = -1;
    for (int64_t across = 1; across <= std::min(parts, units); ++across) {
      const int64_t down = std::clamp<int64_t>(rows, 1, parts / across);
      const int64_t height = CeilDiv(rows, down);
      const int64_t width = CeilDiv(units, across) * column_unit;
      const int64_t cost = height * width + kFetchCost * (height + width);
      if (best >= 0 && cost >= best) continue;
      best = cost;
      down_ = down;
      across_ = across;
    }
  }

  int64_t parts() const { return down_ * across_; }
  int64_t most_rows() const { return CeilDiv(rows_, down_); }
  IndexRange rows(int64_t part) const {
    return SplitEvenly(rows_, down_, part / across_);
  }
  IndexRange columns(int64_t part) const {
    const IndexRange units =
        SplitEvenly(CeilDiv(columns_, column_unit_), across_, part % across_);
    return {units.begin * column_unit_,
            std::min(units.end * column_unit_, columns_)};
  }

 private:
  int64_t rows_;
  int64_t columns_;
  int64_t column_unit_;
  int64_t down_ = 1;
  int64_t across_ = 1;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_PRODUCT_SPLIT_H_
