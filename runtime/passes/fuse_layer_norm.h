#ifndef ORTOLAN_RUNTIME_PASSES_FUSE_LAYER_NORM_H_
#define ORTOLAN_RUNTIME_PASSES_FUSE_LAYER_NORM_H_

#include "runtime/ir/graph.h"

namespace ortolan {

// Recognises layer and RMS normalisation over the last axis where exporters
// have spelt them out.
void FuseLayerNorm(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_FUSE_LAYER_NORM_H_
