#ifndef ORTOLAN_RUNTIME_PASSES_FUSE_DIMENSIONS_H_
#define ORTOLAN_RUNTIME_PASSES_FUSE_DIMENSIONS_H_

#include "runtime/ir/graph.h"

namespace ortolan {

// Makes one DimensionsOp of the Shape, Gather, Slice, Squeeze, Unsqueeze and
// Concat nodes by which exporters write a list of sizes. They are most of a
// transformer's nodes, and so most of the cost of planning it. The graph must
// be sorted.
void FuseDimensions(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_FUSE_DIMENSIONS_H_
