#include "backends/reference/backend.h"

#include "backends/common/kernels.h"
#include "backends/reference/families.h"

namespace ortolan::reference {
namespace {

const KernelTable* NewTable() {
  auto* table = new KernelTable;
  AddCommonKernels(*table);
  AddAttentionKernels(*table);
  AddCastKernels(*table);
  AddClassicalModelKernels(*table);
  AddConvolutionKernels(*table);
  AddEinsumKernels(*table);
  AddElementwiseKernels(*table);
  AddGridKernels(*table);
  AddIndexingKernels(*table);
  AddMovementKernels(*table);
  AddNormalizationKernels(*table);
  AddPoolingKernels(*table);
  AddProductKernels(*table);
  AddQuantizationKernels(*table);
  AddQuantizedLstmKernels(*table);
  AddRecurrentKernels(*table);
  AddReductionKernels(*table);
  AddResizeKernels(*table);
  AddSignalKernels(*table);
  AddSoftmaxKernels(*table);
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
