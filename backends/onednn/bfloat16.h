// Products with Panels that are `paired`.

#ifndef ORTOLAN_BACKENDS_ONEDNN_BFLOAT16_H_
#define ORTOLAN_BACKENDS_ONEDNN_BFLOAT16_H_

#include <cstdint>

#include "backends/onednn/strip.h"

namespace ortolan::onednn {

// Whether the processor multiplies bfloat16 itself. If not, the weights are
// widened in registers, which saves memory and bandwidth but no arithmetic.
bool MultipliesBfloat16();

// Rounds `count` floats into half as many words. An odd one pairs with zero.
void NarrowRow(const float* values, int64_t count, float* words);

// Rounds panels in their own `storage`. An odd depth needs
// MultipliesBfloat16().
Panels NarrowPanels(const Panels& panels, float* storage);

// The strip's depth counts pairs. Its left-hand rows come from NarrowRow if
// MultipliesBfloat16(), and are otherwise plain floats.
void MultiplyPairedStrip(const Strip& strip);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_BFLOAT16_H_
