#include "backends/onednn/backend.h"

#include "backends/common/kernels.h"
#include "backends/onednn/families.h"
#include "backends/onednn/isa.h"
#include "backends/onednn/lower/passes.h"
#include "backends/onednn/plane_pooling.h"
#include "backends/onednn/quantized/lower.h"

namespace ortolan::onednn {
namespace {

const KernelTable* NewTable() {
  auto* table = new KernelTable;
  AddAttentionKernels(*table);
  AddPoolingKernels(*table);
  AddPlanePoolingKernels(*table);
  AddUnfoldBlocksKernels(*table);
  // For convolutions, each takes what those before it refuse.
  AddDepthwiseKernels(*table);
  AddDepthwiseTransposedKernels(*table);
  AddFewFilterKernels(*table);
  AddConvKernels(*table);
  AddDnnlConvKernels(*table);
  AddDenseKernels(*table);
  AddFormulaKernels(*table);
  AddIntegerConvKernels(*table);
  AddIntegerMatMulKernels(*table);
  AddBatchNormKernels(*table);
  AddLayerNormKernels(*table);
  AddLinearModelKernels(*table);
  AddMatMulKernels(*table);
  AddMatMulNBitsKernels(*table);
  AddQuantizedElementwiseKernels(*table);
  AddQuantizedLstmKernels(*table);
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
  AddChannelMomentKernels(*table);
  AddDeformConvKernels(*table);
  return table;
}

class TunedBackend : public Backend {
 public:
  explicit TunedBackend(bool fuse) : fuse_(fuse) {}

  absl::Status Lower(Graph& graph, FoldFunction fold) override {
    ABSL_RETURN_IF_ERROR(ApplyIsaCap());
    LowerQuantized(graph, fuse_);
    ABSL_RETURN_IF_ERROR(fold(graph));
    graph.Sort();
    ShapeFacts facts(graph);
    LowerAttention(graph, fuse_);
    LowerDense(graph, fuse_);
    graph.Sort();
    ABSL_RETURN_IF_ERROR(LowerToChannelsLast(graph));
    graph.Sort();
    SinkTransposes(graph, facts);
    RestoreLonePools(graph);
    if (fuse_) FuseQuantizedMeans(graph);
    RestoreLoneConvs(graph);
    ABSL_RETURN_IF_ERROR(fold(graph));
    if (!fuse_) return absl::OkStatus();
    FuseFormulas(graph);
    GroupDense(graph);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) override {
    ABSL_RETURN_IF_ERROR(ApplyIsaCap());
    static const KernelTable* const table = NewTable();
    return table->Create(request);
  }

 private:
  bool fuse_;
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const BackendOptions& options) {
  return std::make_unique<TunedBackend>(options.fuse);
}

}  // namespace ortolan::onednn
