// The backend's float rewrites, in the order in which they run. Each takes a
// sorted graph.

#ifndef ORTOLAN_BACKENDS_ONEDNN_LOWER_PASSES_H_
#define ORTOLAN_BACKENDS_ONEDNN_LOWER_PASSES_H_

#include "absl/status/status.h"
#include "runtime/ir/graph.h"
#include "runtime/passes/shape_facts.h"

namespace ortolan::onednn {

// Makes a FusedAttentionOp of each attention operator and, if `fuse`, of each
// that an exporter has spelt out.
void LowerAttention(Graph& graph, bool fuse);

// Makes a DenseOp of each product by a constant matrix, with its bias.
void LowerDense(Graph& graph, bool fuse);

// Puts each convolution and pool between Transposes, as a channels-last
// operator.
absl::Status LowerToChannelsLast(Graph& graph);

// Moves Transposes towards the outputs until they meet and cancel.
// `facts` should date from before any operator was lowered, while they could be
// derived.
void SinkTransposes(Graph& graph, ShapeFacts& facts);

// Makes a PlanarConvOp of each light convolution that is left between its two
// Transposes.
void RestoreLoneConvs(Graph& graph);

// Gathers element-wise nodes into formulas, and those into epilogues.
void FuseFormulas(Graph& graph);

// Makes one DenseGroupOp of the plain DenseOps that read the same value.
void GroupDense(Graph& graph);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_LOWER_PASSES_H_
