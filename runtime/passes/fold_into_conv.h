#ifndef ORTOLAN_RUNTIME_PASSES_FOLD_INTO_CONV_H_
#define ORTOLAN_RUNTIME_PASSES_FOLD_INTO_CONV_H_

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "runtime/ir/graph.h"

namespace ortolan {

// y = x * scale + shift, with one entry of each per channel.
struct ChannelAffine {
  std::vector<float> scale;
  std::vector<float> shift;
};

// For a float BatchNormalization in inference whose parameters are constant.
std::optional<ChannelAffine> AffineOfBatchNorm(const Graph& graph,
                                               const Node& node);

// Moves into each convolution the zero padding before it, and the batch
// normalisation and constant per-channel arithmetic after it.
absl::Status FoldIntoConv(Graph& graph);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_FOLD_INTO_CONV_H_
