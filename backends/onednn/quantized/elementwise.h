#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_ELEMENTWISE_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_ELEMENTWISE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "runtime/ops/quantized/quantize.h"

namespace ortolan::onednn {

// DynamicQuantizeLinear on the calling thread.
DynamicQuantizeOp::Parameters QuantizeDynamically(absl::Span<const float> x,
                                                  uint8_t* y);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_ELEMENTWISE_H_
