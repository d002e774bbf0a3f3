// Runs single nodes outside any plan, on inputs that are known ahead of a run.

#ifndef ORTOLAN_RUNTIME_EXEC_EVALUATE_H_
#define ORTOLAN_RUNTIME_EXEC_EVALUATE_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/backend/kernel.h"

namespace ortolan {

// Where a step's scratch memory lies within one block.
struct ScratchLayout {
  ScratchLayout() = default;
  ScratchLayout(const Step& step, int threads);

  size_t shared_bytes = 0;
  size_t thread_bytes = 0;
  size_t total_bytes = 0;
};

// A tensor with a type and nothing else yet.
inline Value UnshapedOutput(ValueType type) {
  return Tensor(type.element, {}, nullptr);
}

// Whether a step with these outputs, which are not late, has nothing to do.
bool AllEmpty(absl::Span<Value* const> outputs);

// Gives the outputs, whose shapes have been inferred, memory and values. The
// operator has no late outputs and no subgraphs.
absl::Status Evaluate(const OpTraits& traits, const Kernel& kernel,
                      absl::Span<const Value* const> inputs,
                      absl::Span<Value* const> outputs, int threads);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_EVALUATE_H_
