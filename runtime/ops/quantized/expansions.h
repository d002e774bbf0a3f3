// The quantised operators of com.microsoft that are a float operator between
// dequantisation and quantisation.

#ifndef ORTOLAN_RUNTIME_OPS_QUANTIZED_EXPANSIONS_H_
#define ORTOLAN_RUNTIME_OPS_QUANTIZED_EXPANSIONS_H_

#include "runtime/ir/op_registry.h"

namespace ortolan {

void RegisterQuantizedExpansions(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_QUANTIZED_EXPANSIONS_H_
