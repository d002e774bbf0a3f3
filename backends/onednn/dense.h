#ifndef ORTOLAN_BACKENDS_ONEDNN_DENSE_H_
#define ORTOLAN_BACKENDS_ONEDNN_DENSE_H_

#include <memory>

#include "backends/onednn/epilogue.h"

namespace ortolan::onednn {

// x [..., k] by a constant matrix [k, n], plus a constant bias [n].
struct DenseOp : OpWithEpilogue {
  absl::StatusOr<Shape> RawShape(const Operands& operands) const override;
  OpPtr WithEpilogue(Formula formula) const override;

  // The weights are [n, k].
  bool transposed = false;
  // As in Gemm, x must have two axes.
  bool takes_matrix = false;
  // Shared by the nodes that read the same weights, as ALBERT's layers do, and
  // filled by the first of their kernels.
  std::shared_ptr<PackedMatrix> packed = std::make_shared<PackedMatrix>();
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_DENSE_H_
