#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_LOWER_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_LOWER_H_

#include "runtime/ir/graph.h"

namespace ortolan::onednn {

// Turns float operators between DequantizeLinear and QuantizeLinear into 8-bit
// ones, fuses the scaling that follows integer products, and puts the channels
// of 8-bit convolutions last. Call it before constants are dequantised, and
// fold constants after it. Without `fuse`, it changes only the layout.
void LowerQuantized(Graph& graph, bool fuse);

// Takes means of dequantised bytes from the bytes. For after global pools have
// become reductions and found their layout.
void FuseQuantizedMeans(Graph& graph);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_LOWER_H_
