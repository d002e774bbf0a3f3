#ifndef ORTOLAN_RUNTIME_PASSES_MERGE_DUPLICATES_H_
#define ORTOLAN_RUNTIME_PASSES_MERGE_DUPLICATES_H_

#include "runtime/ir/graph.h"

namespace ortolan {

// Merges equal small constants, and then nodes that compute the same thing.
void MergeDuplicates(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_MERGE_DUPLICATES_H_
