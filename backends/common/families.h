// Each of these adds one file's kernels to the table.

#ifndef ORTOLAN_BACKENDS_COMMON_FAMILIES_H_
#define ORTOLAN_BACKENDS_COMMON_FAMILIES_H_

#include "runtime/backend/kernel_table.h"

namespace ortolan::common {

void AddAffineGridKernels(KernelTable& table);
void AddAttentionPartKernels(KernelTable& table);
void AddBlockWeightKernels(KernelTable& table);
void AddContainerKernels(KernelTable& table);
void AddFeatureKernels(KernelTable& table);
void AddFourierKernels(KernelTable& table);
void AddGeneratorKernels(KernelTable& table);
void AddImageDecoderKernels(KernelTable& table);
void AddPlacementKernels(KernelTable& table);
void AddRandomKernels(KernelTable& table);
void AddRegionKernels(KernelTable& table);
void AddSelectionKernels(KernelTable& table);
void AddSuppressionKernels(KernelTable& table);
void AddTextKernels(KernelTable& table);

}  // namespace ortolan::common

#endif  // ORTOLAN_BACKENDS_COMMON_FAMILIES_H_
