#ifndef ORTOLAN_BACKENDS_ONEDNN_PLANE_POOLING_H_
#define ORTOLAN_BACKENDS_ONEDNN_PLANE_POOLING_H_

#include "runtime/ir/graph.h"

namespace ortolan::onednn {

// Puts the channels first again in each pool whose Transposes have met no
// others.
void RestoreLonePools(Graph& graph);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_PLANE_POOLING_H_
