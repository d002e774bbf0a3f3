#include "backends/common/kernels.h"

#include "backends/common/families.h"

namespace ortolan {

void AddCommonKernels(KernelTable& table) {
  common::AddContainerKernels(table);
  common::AddGeneratorKernels(table);
  common::AddPlacementKernels(table);
  common::AddRandomKernels(table);
  common::AddSelectionKernels(table);
}

}  // namespace ortolan
