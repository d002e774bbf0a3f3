#ifndef ORTOLAN_RUNTIME_OPS_BUILTIN_OPS_H_
#define ORTOLAN_RUNTIME_OPS_BUILTIN_OPS_H_

#include "runtime/ir/op_registry.h"

namespace ortolan {

// Every operator that Ortolan defines.
const OpRegistry& BuiltinOps();

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_BUILTIN_OPS_H_
