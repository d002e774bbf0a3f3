// Each of these adds one file's kernels to the table.

#ifndef ORTOLAN_BACKENDS_ONEDNN_FAMILIES_H_
#define ORTOLAN_BACKENDS_ONEDNN_FAMILIES_H_

#include "runtime/backend/kernel_table.h"

namespace ortolan::onednn {}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_FAMILIES_H_
