#ifndef ORTOLAN_RUNTIME_PASSES_FUSE_ACTIVATIONS_H_
#define ORTOLAN_RUNTIME_PASSES_FUSE_ACTIVATIONS_H_

#include "runtime/ir/graph.h"

namespace ortolan {

// Recognises GELU, Swish and HardSwish where exporters have spelt them out.
void FuseActivations(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_FUSE_ACTIVATIONS_H_
