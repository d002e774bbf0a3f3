#include "backends/reference/backend.h"

#include <cstdint>
#include <utility>

#include "backends/common/kernels.h"
#include "backends/reference/families.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"

namespace ortolan::reference {
namespace {

// Kernels that work on their operands where they lie.
const KernelTable* NewDirectTable() {
  auto* table = new KernelTable;
  AddCommonKernels(*table);
  AddIndexingKernels(*table);
  AddMovementKernels(*table);
  return table;
}

// Kernels that work on copies of their operands, as doubles or the like.
const KernelTable* NewCopyingTable() {
  auto* table = new KernelTable;
  AddAttentionKernels(*table);
  AddCastKernels(*table);
  AddClassicalModelKernels(*table);
  AddConvolutionKernels(*table);
  AddEinsumKernels(*table);
  AddElementwiseKernels(*table);
  AddGridKernels(*table);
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

// The copies are not charged to the session, so a step whose copies alone could
// not fit is refused before it makes any.
absl::Status CheckCopiesFit(const Operands& operands) {
  int64_t bytes = 0;
  const auto add = [&bytes](const Tensor& tensor) {
    bytes = SaturatingAdd(bytes, tensor.size() * int64_t{sizeof(double)});
  };
  for (int i = 0; i < operands.num_inputs(); ++i) {
    if (operands.has_input(i)) add(operands.input(i));
  }
  for (int i = 0; i < operands.num_outputs(); ++i) {
    if (operands.has_output(i)) add(operands.output(i));
  }
  return WithContext("working memory", CheckFitsInMemory(bytes));
}

class ReferenceBackend : public Backend {
 public:
  absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) override {
    static const KernelTable* const direct = NewDirectTable();
    static const KernelTable* const copying = NewCopyingTable();
    if (absl::StatusOr<Kernel> kernel = direct->Create(request);
        !absl::IsUnimplemented(kernel.status()))
      return kernel;
    ABSL_ASSIGN_OR_RETURN(Kernel kernel, copying->Create(request));
    kernel.prepare =
        [prepare = std::move(kernel.prepare)](
            const PrepareContext& context) -> absl::StatusOr<Step> {
      ABSL_RETURN_IF_ERROR(CheckCopiesFit(context));
      return prepare(context);
    };
    return kernel;
  }
};

}  // namespace

std::unique_ptr<Backend> NewBackend(const BackendOptions& /*options*/) {
  return std::make_unique<ReferenceBackend>();
}

}  // namespace ortolan::reference
