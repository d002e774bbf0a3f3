#ifndef ORTOLAN_RUNTIME_PASSES_WIDEN_HALVES_H_
#define ORTOLAN_RUNTIME_PASSES_WIDEN_HALVES_H_

#include "runtime/ir/graph.h"

namespace ortolan {

// Makes nodes compute in float instead of float16 or bfloat16, as their
// HalfPolicy allows. A result is narrowed only for those who need it narrow, so
// a chain of such nodes rounds once, at its end.
void WidenHalves(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_WIDEN_HALVES_H_
