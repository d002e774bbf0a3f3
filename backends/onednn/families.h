// Each of these adds one file's kernels to the table.

#ifndef ORTOLAN_BACKENDS_ONEDNN_FAMILIES_H_
#define ORTOLAN_BACKENDS_ONEDNN_FAMILIES_H_

#include "runtime/backend/kernel_table.h"

namespace ortolan::onednn {

void AddAttentionKernels(KernelTable& table);
void AddBatchNormKernels(KernelTable& table);
void AddCastKernels(KernelTable& table);
void AddChannelMomentKernels(KernelTable& table);
void AddConvKernels(KernelTable& table);
void AddDeformConvKernels(KernelTable& table);
void AddDenseKernels(KernelTable& table);
void AddDepthwiseKernels(KernelTable& table);
void AddDepthwiseTransposedKernels(KernelTable& table);
void AddDnnlConvKernels(KernelTable& table);
void AddEinsumKernels(KernelTable& table);
void AddExactElementwiseKernels(KernelTable& table);
void AddFewFilterKernels(KernelTable& table);
void AddFormulaKernels(KernelTable& table);
void AddGridSampleKernels(KernelTable& table);
void AddGroupNormKernels(KernelTable& table);
void AddIndexingKernels(KernelTable& table);
void AddIntegerConvKernels(KernelTable& table);
void AddIntegerMatMulKernels(KernelTable& table);
void AddLaneNormKernels(KernelTable& table);
void AddLayerNormKernels(KernelTable& table);
void AddLinearModelKernels(KernelTable& table);
void AddMatMulKernels(KernelTable& table);
void AddMatMulNBitsKernels(KernelTable& table);
void AddMovementKernels(KernelTable& table);
void AddPlanePoolingKernels(KernelTable& table);
void AddPoolingKernels(KernelTable& table);
void AddQuantizedElementwiseKernels(KernelTable& table);
void AddQuantizedLstmKernels(KernelTable& table);
void AddRecurrentKernels(KernelTable& table);
void AddReductionKernels(KernelTable& table);
void AddResizeKernels(KernelTable& table);
void AddSoftmaxKernels(KernelTable& table);
void AddTopKKernels(KernelTable& table);
void AddTreeEnsembleKernels(KernelTable& table);
void AddUnfoldBlocksKernels(KernelTable& table);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_FAMILIES_H_
