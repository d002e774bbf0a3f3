#ifndef ORTOLAN_BACKENDS_ONEDNN_DENSE_H_
#define ORTOLAN_BACKENDS_ONEDNN_DENSE_H_

#include <memory>
#include <vector>

#include "backends/onednn/epilogue.h"
#include "runtime/backend/backend.h"

namespace ortolan::onednn {

// x [..., k] by a constant matrix [k, n], plus a constant bias [n].
struct DenseOp : OpWithEpilogue {
  absl::StatusOr<Shape> RawShape(const Operands& operands) const override;
  OpPtr WithEpilogue(Formula formula) const override;

  absl::StatusOr<Shape> ProductShape(const Shape& x,
                                     const Shape& weights) const;
  // Fills `packed`, unless another node has.
  absl::Status Pack(const Tensor& weights, const BackendOptions& options) const;

  // The weights are [n, k].
  bool transposed = false;
  // As in Gemm, x must have two axes.
  bool takes_matrix = false;
  // Shared by the nodes that read the same weights, as ALBERT's layers do, and
  // filled by the first of their kernels.
  std::shared_ptr<PackedMatrix> packed = std::make_shared<PackedMatrix>();
};

// Products of one x that have no epilogues, such as queries, keys and values.
// Inputs: x, and then each member's weights and bias?. Each has an output.
struct DenseGroupOp : Op {
  static constexpr size_t kMostMembers = 8;

  absl::Status Infer(InferContext& context) const override;

  std::vector<DenseOp> members;
};

absl::StatusOr<Kernel> CreateDenseGroup(const DenseGroupOp& op,
                                        const KernelRequest& request);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_DENSE_H_
