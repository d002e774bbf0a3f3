// Constant and Identity, which only give a name to a value and leave no node.

#ifndef ORTOLAN_RUNTIME_OPS_BINDING_H_
#define ORTOLAN_RUNTIME_OPS_BINDING_H_

#include "runtime/ir/op_registry.h"

namespace ortolan {

void RegisterBindingOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_BINDING_H_
