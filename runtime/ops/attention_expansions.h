// The attention operators of ONNX and of com.microsoft, built from their parts.

#ifndef ORTOLAN_RUNTIME_OPS_ATTENTION_EXPANSIONS_H_
#define ORTOLAN_RUNTIME_OPS_ATTENTION_EXPANSIONS_H_

#include "runtime/ir/op_registry.h"

namespace ortolan {

void RegisterAttentionOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ATTENTION_EXPANSIONS_H_
