#include "runtime/exec/evaluate.h"

#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "runtime/base/memory.h"

namespace ortolan {
namespace {

class NoEnvironment final : public RunEnvironment {
 public:
  absl::Status CheckCancelled() override { return absl::OkStatus(); }
  absl::StatusOr<std::vector<Value>> RunSubgraph(
      int, absl::Span<const Value>) override {
    return absl::InternalError("a subgraph cannot run ahead of time");
  }
};

// Too much is cut down to a size that still cannot be allocated.
size_t Padded(size_t bytes) {
  return RoundUp(std::min(bytes, size_t{1} << 52), kAlignment);
}

}  // namespace

ScratchLayout::ScratchLayout(const Step& step, int threads)
    : shared_bytes(Padded(step.scratch_bytes)),
      thread_bytes(Padded(step.thread_scratch_bytes)),
      total_bytes(shared_bytes + threads * thread_bytes) {}

bool AllEmpty(absl::Span<Value* const> outputs) {
  return absl::c_all_of(outputs, [](const Value* output) {
    return output == nullptr || output->tensor().size() == 0;
  });
}

absl::Status Evaluate(const OpTraits& traits, const Kernel& kernel,
                      absl::Span<const Value* const> inputs,
                      absl::Span<Value* const> outputs, int threads) {
  if (traits.view) {
    *outputs[0] = inputs[0]->tensor().Reshaped(outputs[0]->tensor().shape());
    return absl::OkStatus();
  }
  for (Value* output : outputs) {
    if (output == nullptr) continue;
    ABSL_ASSIGN_OR_RETURN(*output, Tensor::Allocate(output->tensor().type(),
                                                    output->tensor().shape()));
  }
  if (AllEmpty(outputs)) return absl::OkStatus();
  const Operands operands(inputs, outputs);
  ABSL_ASSIGN_OR_RETURN(const Step step,
                        kernel.prepare(PrepareContext(operands, threads)));
  const ScratchLayout layout(step, threads);
  std::shared_ptr<void> scratch;
  if (layout.total_bytes > 0) {
    ABSL_ASSIGN_OR_RETURN(scratch, AllocateBytes(layout.total_bytes));
  }
  NoEnvironment environment;
  RunContext context(operands, threads, static_cast<std::byte*>(scratch.get()),
                     layout.shared_bytes, layout.thread_bytes, &environment);
  return step.run(context);
}

}  // namespace ortolan
