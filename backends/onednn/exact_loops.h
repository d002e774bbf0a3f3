// Element-wise loops whose results involve no approximation: integer and double
// arithmetic, comparisons, logic and selection.

#ifndef ORTOLAN_BACKENDS_ONEDNN_EXACT_LOOPS_H_
#define ORTOLAN_BACKENDS_ONEDNN_EXACT_LOOPS_H_

#include <cstddef>
#include <cstdint>

#include "runtime/ops/elementwise.h"

namespace ortolan::onednn {

// Each operand has `count` consecutive elements.
using ExactLoop = void (*)(const void* const* operands, void* result,
                           int64_t count);

// These return null where there is no loop. `type` is the operands'.
ExactLoop FindUnaryLoop(const UnaryOp& op, DataType type);
ExactLoop FindBinaryLoop(BinaryKind kind, DataType type);
// Operands: x, low, high.
ExactLoop FindClipLoop(DataType type);
// Operands: condition, x, y.
ExactLoop FindSelectLoop(size_t element_size);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_EXACT_LOOPS_H_
