#include "backends/common/kernels.h"

#include "backends/common/families.h"

namespace ortolan {

void AddCommonKernels(KernelTable& table) {
  common::AddAffineGridKernels(table);
  common::AddAttentionPartKernels(table);
  common::AddBlockWeightKernels(table);
  common::AddContainerKernels(table);
  common::AddFeatureKernels(table);
  common::AddFourierKernels(table);
  common::AddGeneratorKernels(table);
  common::AddImageDecoderKernels(table);
  common::AddPlacementKernels(table);
  common::AddRandomKernels(table);
  common::AddRegionKernels(table);
  common::AddSelectionKernels(table);
  common::AddSuppressionKernels(table);
  common::AddTextKernels(table);
}

}  // namespace ortolan
