#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_FOUR_BIT_WEIGHTS_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_FOUR_BIT_WEIGHTS_H_

#include "runtime/ir/graph.h"

namespace ortolan::onednn {

// Turns a MatMul by 4-bit weights that are dequantised in blocks into
// MatMulNBits, so that they stay 4-bit. Leaves any other node alone.
void KeepWeightsFourBit(Graph& graph, Node* node);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_FOUR_BIT_WEIGHTS_H_
