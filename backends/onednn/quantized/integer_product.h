// What 8-bit matrix products and convolutions share.

#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_PRODUCT_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_PRODUCT_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "backends/onednn/quantized/integer_gemm.h"
#include "backends/onednn/quantized/product_split.h"
#include "runtime/backend/kernel.h"
#include "runtime/ops/quantized/integer_products.h"

namespace ortolan::onednn {

// Column c reads element first + c * step of a scale, zero point or bias.
struct ColumnParameter {
  int64_t first = 0;
  int64_t step = 0;
};
using ColumnParameters =
    std::array<ColumnParameter, IntegerProductOp::kInputCount>;

inline size_t EpilogueBytes(int64_t columns) {
  return RoundUp(4 * columns * sizeof(float), 64);
}

// Folds the operator's parameters into an epilogue whose arrays lie in
// `storage`, and whose output starts at element `y_first`. `column_sums` and
// `depth` describe the signed weights.
SumEpilogue MakeEpilogue(const IntegerProductOp& op, const Operands& operands,
                         const ColumnParameters& parameters,
                         absl::Span<const int32_t> column_sums, int64_t depth,
                         int64_t y_first, std::byte* storage);

// The same epilogue with this column as its first.
SumEpilogue SkipColumns(SumEpilogue epilogue, int64_t columns);

// Cuts a product into one part per thread, and each part into blocks whose rows
// stay in the cache while the weights pass.
class IntegerBlocks {
 public:
  IntegerBlocks(int64_t rows, int64_t columns, int64_t depth, int64_t groups,
                int threads);

  int64_t block_rows() const { return block_rows_; }
  void Run(
      absl::FunctionRef<void(IndexRange rows, IndexRange columns, int thread)>
          block) const;

 private:
  ProductSplit split_;
  int64_t block_rows_;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_PRODUCT_H_
