#ifndef ORTOLAN_BACKENDS_ONEDNN_PATCHES_H_
#define ORTOLAN_BACKENDS_ONEDNN_PATCHES_H_

#include "backends/onednn/channels_last.h"

namespace ortolan::onednn {

// The floats after the last patch that GatherPatches may overwrite.
inline constexpr int64_t kPatchSlack = 16;

// Copies the window of each output pixel in `pixels`, counted over the batch,
// to a row of `patches`: tap by tap, with zeros for the padding.
void GatherPatches(const Plane& plane, const float* x, IndexRange pixels,
                   float* patches);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_PATCHES_H_
