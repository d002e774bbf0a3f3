// One call of a plugin's kernel.

#ifndef ORTOLAN_ABI_HOST_KERNEL_CONTEXT_H_
#define ORTOLAN_ABI_HOST_KERNEL_CONTEXT_H_

#include <cstddef>

#include "abi/host/descriptor.h"
#include "abi/host/kernel_info.h"
#include "abi/objects/value.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"
#include "runtime/backend/kernel.h"

// The plugin reads and writes the executor's own tensors. Only the 4-bit and
// 2-bit types are converted, because the C API packs them.
struct OrtKernelContext {
 public:
  OrtKernelContext(const OrtKernelInfo& info, ortolan::RunContext& run)
      : info_(info), run_(run), outputs_(info.outputs.size()) {}

  // Call these before and after the kernel.
  absl::Status BindInputs();
  absl::Status FinishOutputs(const ortolan::Parameters& parameters);

  const OrtKernelInfo& info() const { return info_; }
  const ortolan::RunContext& run() const { return run_; }

  // Both give null for an omitted argument.
  const OrtValue* Input(size_t index) const;
  // Allocates the output on the first call.
  absl::StatusOr<OrtValue*> Output(size_t index, ortolan::ShapeView shape);

 private:
  const OrtKernelInfo& info_;
  ortolan::RunContext& run_;
  absl::InlinedVector<OrtValue, 4> inputs_;
  absl::InlinedVector<OrtValue, 4> outputs_;
};

#endif  // ORTOLAN_ABI_HOST_KERNEL_CONTEXT_H_
