// Each of these adds one file's kernels to the table.

#ifndef ORTOLAN_BACKENDS_REFERENCE_FAMILIES_H_
#define ORTOLAN_BACKENDS_REFERENCE_FAMILIES_H_

#include "runtime/backend/kernel_table.h"

namespace ortolan::reference {

void AddAttentionKernels(KernelTable& table);
void AddCastKernels(KernelTable& table);
void AddClassicalModelKernels(KernelTable& table);
void AddConvolutionKernels(KernelTable& table);
void AddEinsumKernels(KernelTable& table);
void AddElementwiseKernels(KernelTable& table);
void AddGridKernels(KernelTable& table);
void AddIndexingKernels(KernelTable& table);
void AddMovementKernels(KernelTable& table);
void AddNormalizationKernels(KernelTable& table);
void AddPoolingKernels(KernelTable& table);
void AddProductKernels(KernelTable& table);
void AddQuantizationKernels(KernelTable& table);
void AddQuantizedLstmKernels(KernelTable& table);
void AddRecurrentKernels(KernelTable& table);
void AddReductionKernels(KernelTable& table);
void AddResizeKernels(KernelTable& table);
void AddSignalKernels(KernelTable& table);
void AddSoftmaxKernels(KernelTable& table);

}  // namespace ortolan::reference

#endif  // ORTOLAN_BACKENDS_REFERENCE_FAMILIES_H_
