// Kernels whose plain form is also the fast one, so that all backends share it.

#ifndef ORTOLAN_BACKENDS_COMMON_KERNELS_H_
#define ORTOLAN_BACKENDS_COMMON_KERNELS_H_

#include "runtime/backend/kernel_table.h"

namespace ortolan {

void AddCommonKernels(KernelTable& table);

}  // namespace ortolan

#endif  // ORTOLAN_BACKENDS_COMMON_KERNELS_H_
