#include "backends/common/kernels.h"

#include "backends/common/families.h"

namespace ortolan {

void AddCommonKernels(KernelTable& table) {
  common::AddAffineGridKernels(table);
  common::AddAttentionPartKernels(table);
  common::AddFourierKernels(table);
  common::AddRegionKernels(table);
  common::AddSuppressionKernels(table);
  common::AddContainerKernels(table);
  common::AddGeneratorKernels(table);
  common::AddPlacementKernels(table);
  common::AddRandomKernels(table);
  common::AddSelectionKernels(table);
}

}  // namespace ortolan
