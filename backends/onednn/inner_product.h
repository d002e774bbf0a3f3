// Products by Winograd's inner product, for processors whose adders are
// separate from their multipliers:
//
//   a1 * b1 + a2 * b2 = (a1 + b2) * (a2 + b1) - a1 * a2 - b1 * b2
//
// The last two terms are summed once for a row and once for a column, so two
// additions take the place of a multiplication. Two of every three terms go
// this way, which keeps both kinds of unit busy.
//
// Adding a to b is accurate only if they are of a size. So columns and rows are
// scaled by powers of two, and those that scaling cannot balance are multiplied
// directly.

#ifndef ORTOLAN_BACKENDS_ONEDNN_INNER_PRODUCT_H_
#define ORTOLAN_BACKENDS_ONEDNN_INNER_PRODUCT_H_

#include <algorithm>
#include <cstdint>

#include "absl/status/statusor.h"
#include "backends/onednn/gemm.h"

namespace ortolan::onednn {

// Whether the method is faster on this processor, for weights of this size.
bool InnerProductPays(const Panels& weights);

// Scales the columns in place. The result has a Balance unless the weights are
// sparse or not finite.
absl::StatusOr<PackedMatrix> Balanced(PackedMatrix matrix, int threads);

// MultiplyBlock, for weights that have a Balance.
void MultiplyBalancedBlock(const Product& product, IndexRange rows,
                           IndexRange columns);

// The mean magnitude of a balanced column is from this to twice this. It is
// small so that scaling brings no sum nearer to overflow.
inline constexpr float kBalancedMagnitude = 0x1p-10f;

// Which terms form pairs. The depth is cut into pieces. In each, term i pairs
// with term i + Pairs(size), for i below that. Odd pairs are taken as
// (a1 - b2) * (b1 - a2), so that the extra terms cancel rather than pile up.
struct Pairing {
  static constexpr int64_t kMostDepth = 288;

  explicit Pairing(int64_t depth)
      : piece_depth(RoundUp(CeilDiv(depth, CeilDiv(depth, kMostDepth)), 48)) {}
  static int64_t Pairs(int64_t size) { return size / 6 * 2; }

  int64_t piece_depth;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_INNER_PRODUCT_H_
