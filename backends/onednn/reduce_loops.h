// The inner loops of reductions.

#ifndef ORTOLAN_BACKENDS_ONEDNN_REDUCE_LOOPS_H_
#define ORTOLAN_BACKENDS_ONEDNN_REDUCE_LOOPS_H_

#include <cstdint>

#include "runtime/ops/reduction.h"

namespace ortolan::onednn {

struct ReduceLoops {
  // Reduces each of `rows` consecutive rows of `length` elements.
  void (*rows)(const void* from, int64_t rows, int64_t length,
               void* to) = nullptr;
  // Reduces each of `width` columns of `length` rows that lie `stride` apart.
  void (*columns)(const void* from, int64_t length, int64_t width,
                  int64_t stride, void* to) = nullptr;
};

// For Sum, Prod, Max, Min, L1 and SumSquare. Null where there are no loops.
ReduceLoops FindReduceLoops(ReduceKind kind, DataType type);

// Sums up to 65,536 of uint8 or int8, exactly, into floats.
ReduceLoops FindByteSumLoops(DataType type);

// Like ReduceLoops, with int64_t results.
ReduceLoops FindArgReduceLoops(bool largest, DataType type);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_REDUCE_LOOPS_H_
