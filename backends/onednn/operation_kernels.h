// The vector loop of each element-wise operation.

#ifndef ORTOLAN_BACKENDS_ONEDNN_OPERATION_KERNELS_H_
#define ORTOLAN_BACKENDS_ONEDNN_OPERATION_KERNELS_H_

#include <cstdint>

#include "backends/onednn/formula.h"
#include "backends/onednn/gemm.h"

namespace ortolan::onednn {

// Column strides are 1, or 0 for an operand of a binary operation that is
// broadcast. `out` may be one of the operands.
struct OperationBlock {
  MatrixView a;
  MatrixView b;
  float* out = nullptr;
  int64_t out_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  float alpha = 0;
  float beta = 0;
};

using OperationKernel = void (*)(const OperationBlock&);

// Null if the operation has none.
OperationKernel FindOperationKernel(const Operation& operation);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_OPERATION_KERNELS_H_
