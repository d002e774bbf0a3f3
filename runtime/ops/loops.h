// Loop and Scan.

#ifndef ORTOLAN_RUNTIME_OPS_LOOPS_H_
#define ORTOLAN_RUNTIME_OPS_LOOPS_H_

#include "runtime/ir/op_registry.h"

namespace ortolan {

void RegisterLoopOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_LOOPS_H_
