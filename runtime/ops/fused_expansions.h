// Operators that are short chains of others. A backend fuses them its own way.

#ifndef ORTOLAN_RUNTIME_OPS_FUSED_EXPANSIONS_H_
#define ORTOLAN_RUNTIME_OPS_FUSED_EXPANSIONS_H_

#include "runtime/ir/op_registry.h"

namespace ortolan {

void RegisterFusedOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_FUSED_EXPANSIONS_H_
