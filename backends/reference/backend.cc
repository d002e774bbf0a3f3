#include "backends/reference/backend.h"

#include "backends/common/kernels.h"
#include "backends/reference/families.h"

namespace ortolan::reference {
namespace {

const KernelTable* NewTable() {
  auto* table = new KernelTable;
  AddCommonKernels(*table);
  AddConvolutionKernels(*table);
  AddNormalizationKernels(*table);
  AddPoolingKernels(*table);
  AddProductKernels(*table);
  AddResizeKernels(*table);
  AddSoftmaxKernels(*table);
  AddAttentionKernels(*table);
  AddCastKernels(*table);
  AddElementwiseKernels(*table);
  AddIndexingKernels(*table);
  AddMovementKernels(*table);
  AddReductionKernels(*table);
  AddRecurrentKernels(*table);
  AddEinsumKernels(*table);
  AddSignalKernels(*table);
  AddGridKernels(*table);
  return table;
}

class ReferenceBackend : public Backend {
 public:
  absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) override {
    static const KernelTable* const table = NewTable();
    return table->Create(request);
  }
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const BackendOptions& /*options*/) {
  return std::make_unique<ReferenceBackend>();
}

}  // namespace ortolan::reference
