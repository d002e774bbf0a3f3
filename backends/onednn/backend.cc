#include "backends/onednn/backend.h"

#include "backends/common/kernels.h"
#include "backends/onednn/families.h"

namespace ortolan::onednn {
namespace {

const KernelTable* NewTable() {
  auto* table = new KernelTable;
  AddDenseKernels(*table);
  AddFormulaKernels(*table);
  AddLayerNormKernels(*table);
  AddMatMulKernels(*table);
  AddSoftmaxKernels(*table);
  AddCommonKernels(*table);
  AddResizeKernels(*table);
  AddGroupNormKernels(*table);
  AddGridSampleKernels(*table);
  AddRecurrentKernels(*table);
  AddEinsumKernels(*table);
  return table;
}

class TunedBackend : public Backend {
 public:
  absl::Status Lower(Graph& graph, FoldFunction fold) override {
    return fold(graph);
  }

  absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) override {
    static const KernelTable* const table = NewTable();
    return table->Create(request);
  }
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const BackendOptions& /*options*/) {
  return std::make_unique<TunedBackend>();
}

}  // namespace ortolan::onednn
