#ifndef ORTOLAN_BACKENDS_ONEDNN_CAST_H_
#define ORTOLAN_BACKENDS_ONEDNN_CAST_H_

#include <cstdint>

#include "runtime/tensor/data_type.h"

namespace ortolan::onednn {

// Converts `count` elements, with the same results as ConvertElements.
using CastLoop = void (*)(const void* from, void* to, int64_t count);

// Null for a pair of types that has no vectorised loop.
CastLoop FindCastLoop(DataType from, DataType to);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_CAST_H_
