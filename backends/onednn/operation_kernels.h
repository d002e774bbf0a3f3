// The vector loop of each element-wise operation.

#ifndef ORTOLAN_BACKENDS_ONEDNN_OPERATION_KERNELS_H_
#define ORTOLAN_BACKENDS_ONEDNN_OPERATION_KERNELS_H_

#include <cstdint>

#include "absl/types/span.h"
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

// A chain of operations keeps a few vectors in registers from link to link, so
// that only its operands and its result touch memory.
struct Link {
  // A chain starts with a load, and ends with a store.
  enum Code : uint8_t {
    kLoad,
    kLoadBroadcast,
    kStore,
    kAffine,
    kClamp,
    kFirstUnary,
    // Four for each kind: see CodeOf.
    kFirstBinary = kFirstUnary + static_cast<int>(UnaryKind::kBitwiseNot),
  };

  // The flags describe a binary operation's operand.
  static Code CodeOf(const Operation& operation, bool on_left, bool broadcast);
  // A function that needs more registers, or makes calls, would slow down every
  // other link.
  static constexpr bool IsSupported(int code) {
    using enum UnaryKind;
    if (code >= kFirstBinary)
      return (code - kFirstBinary) / 4 != static_cast<int>(BinaryKind::kPow);
    for (const UnaryKind kind : {kCos, kLog, kMish, kSin, kSoftplus}) {
      if (code == kFirstUnary + static_cast<int>(kind)) return false;
    }
    return true;
  }

  Code code = kLoad;
  float alpha = 0;
  float beta = 0;
  // What it reads or writes at column 0.
  float* operand = nullptr;
  // Columns are masked with this, so zero keeps the operand in one place.
  int64_t column_mask = 0;
  int64_t row_stride = 0;
};

// The columns that pass along a chain at once, a power of two.
int64_t ChainWidth();
// Moves the links' operands as it goes. ChainWidth() divides `columns`.
void RunLinks(absl::Span<Link> chain, int64_t rows, int64_t columns);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_OPERATION_KERNELS_H_
