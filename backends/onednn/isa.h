#ifndef ORTOLAN_BACKENDS_ONEDNN_ISA_H_
#define ORTOLAN_BACKENDS_ONEDNN_ISA_H_

#include "absl/status/status.h"

namespace ortolan::onednn {

// Caps Highway and oneDNN at ORTOLAN_MAX_ISA, "AVX2" or "BASELINE", if it is
// set. Only the first call has an effect, and it must come before any kernel.
absl::Status ApplyIsaCap();

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_ISA_H_
