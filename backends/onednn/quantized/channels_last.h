#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_CHANNELS_LAST_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_CHANNELS_LAST_H_

#include "runtime/ir/graph.h"

namespace ortolan::onednn {

// Wraps each 8-bit convolution in transposes, and carries that layout through
// the 8-bit operators between convolutions. The graph must be sorted.
void PutQuantizedChannelsLast(Graph& graph);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_CHANNELS_LAST_H_
