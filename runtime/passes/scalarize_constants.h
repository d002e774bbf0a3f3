#ifndef ORTOLAN_RUNTIME_PASSES_SCALARIZE_CONSTANTS_H_
#define ORTOLAN_RUNTIME_PASSES_SCALARIZE_CONSTANTS_H_

#include "runtime/ir/graph.h"

namespace ortolan {

// Drops the axes of one-element constants in arithmetic, where the other
// operand is sure to have as many. Later rewrites then see plain scalars.
void ScalarizeConstants(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_SCALARIZE_CONSTANTS_H_
