// Float matrix products on a register tile, cheap enough to call from inside
// other kernels.

#ifndef ORTOLAN_BACKENDS_ONEDNN_GEMM_H_
#define ORTOLAN_BACKENDS_ONEDNN_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/backend/backend.h"
#include "runtime/base/arithmetic.h"

namespace ortolan::onednn {

// The rows and columns of the register tile on this processor. Split rows at
// multiples of the one for speed; columns must be split at multiples of the
// other.
int64_t TileRows();
int64_t PanelWidth();
// The floats in one vector register.
int64_t VectorFloats();

// Element (row, column) is data[row * row_stride + column * column_stride].
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// What backends/onednn/inner_product.h needs to know of its weights.
struct Balance {
  // For each column, the sum of its pairs' products.
  const float* pair_sums = nullptr;
  // For each row, its mean square over the whole matrix's.
  const float* row_powers = nullptr;
};

// A right-hand matrix as panels of PanelWidth() columns, each `depth` rows of
// consecutive floats. The last panel is padded with zeros.
struct Panels {
  const float* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  // Each 32 bits hold two consecutive rows' elements as bfloat16, so a panel
  // has half as many rows.
  bool paired = false;
  // Products with it add up about this many terms at a time, and then those
  // sums. This many stay in the first-level cache. Fewer round less, and cost a
  // few percent.
  int64_t piece_depth = 256;
  // If not null, each column stands for itself times one of these.
  const float* scales = nullptr;
  // Products use the inner-product method if and only if this is filled in.
  Balance balance;

  bool balanced() const { return balance.pair_sums != nullptr; }
  // These panels, as a product of so many rows in all should use them.
  Panels For(int64_t rows) const;
};

// The floats that Panels of this size take.
inline int64_t PanelsSize(int64_t depth, int64_t columns) {
  return depth * RoundUp(columns, PanelWidth());
}

// Packs into `storage`, which holds PanelsSize floats.
Panels PackPanels(MatrixView matrix, int64_t depth, int64_t columns,
                  float* storage);
Panels PackPanels(MatrixView matrix, int64_t depth, int64_t columns,
                  float* storage, int threads);

// Panels with memory of their own, for weights.
struct PackedMatrix {
  static absl::StatusOr<PackedMatrix> Pack(MatrixView matrix, int64_t depth,
                                           int64_t columns, int threads);

  // The matrix in bfloat16, or as it is if its depth is odd.
  absl::StatusOr<PackedMatrix> Narrowed(int threads) const;
  // The fastest form of the matrix for MultiplyBlock, which alone can read it.
  absl::StatusOr<PackedMatrix> ForProducts(const BackendOptions& options) &&;

  Panels panels;
  std::shared_ptr<void> storage;
  std::shared_ptr<void> balance_storage;
};

// The last touches to a result, made while it is in registers.
struct Finish {
  // Laid out as the result, and added to it. May be null.
  const float* residual = nullptr;
  bool clamps = false;
  float low = 0;
  float high = 0;
};

// c = finish(a * b + bias (+ c)), where a is `rows` by b.depth.
struct Product {
  const float* a = nullptr;
  int64_t a_stride = 0;
  int64_t rows = 0;
  Panels b;
  float* c = nullptr;
  int64_t c_stride = 0;
  // One value per column, or null.
  const float* bias = nullptr;
  bool accumulate = false;
  Finish finish;
};

// Computes one block of the product on the calling thread. An element's value
// does not depend on how the product is cut into blocks.
void MultiplyBlock(const Product& product, IndexRange rows, IndexRange columns);

inline void Multiply(const Product& product) {
  MultiplyBlock(product, {0, product.rows}, {0, product.b.columns});
}

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_GEMM_H_
