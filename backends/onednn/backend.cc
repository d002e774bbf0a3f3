#include "backends/onednn/backend.h"

#include "backends/common/kernels.h"
#include "backends/onednn/families.h"
#include "backends/onednn/quantized/lower.h"

namespace ortolan::onednn {
namespace {

const KernelTable* NewTable() {
  auto* table = new KernelTable;
  AddDenseKernels(*table);
  AddFormulaKernels(*table);
  AddIntegerConvKernels(*table);
  AddIntegerMatMulKernels(*table);
  AddLayerNormKernels(*table);
  AddLinearModelKernels(*table);
  AddMatMulKernels(*table);
  AddMatMulNBitsKernels(*table);
  AddQuantizedElementwiseKernels(*table);
  AddSoftmaxKernels(*table);
  AddTreeEnsembleKernels(*table);
  AddCommonKernels(*table);
  AddResizeKernels(*table);
  AddGroupNormKernels(*table);
  AddGridSampleKernels(*table);
  AddRecurrentKernels(*table);
  AddEinsumKernels(*table);
  AddLaneNormKernels(*table);
  AddCastKernels(*table);
  AddExactElementwiseKernels(*table);
  AddIndexingKernels(*table);
  AddMovementKernels(*table);
  AddReductionKernels(*table);
  AddTopKKernels(*table);
  return table;
}

class TunedBackend : public Backend {
 public:
  explicit TunedBackend(const BackendOptions& options) : options_(options) {}

  absl::Status Lower(Graph& graph, FoldFunction fold) override {
    LowerQuantized(graph, options_.fuse);
    return fold(graph);
  }

  absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) override {
    static const KernelTable* const table = NewTable();
    return table->Create(request);
  }

 private:
  BackendOptions options_;
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const BackendOptions& options) {
  return std::make_unique<TunedBackend>(options);
}

}  // namespace ortolan::onednn
