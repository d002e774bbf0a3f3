// The checks and copies between a caller's values and a run.

#ifndef ORTOLAN_RUNTIME_SESSION_BOUNDARY_H_
#define ORTOLAN_RUNTIME_SESSION_BOUNDARY_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

// `value` is null if the caller gave none.
absl::Status CheckInput(const ValueSpec& spec, const Value* value);

// Whether writing any of the tensors in `outputs` could change an input or
// another output. Output i may be the very tensor that input in_place[i] is.
bool AnyOverlap(absl::Span<const Value* const> inputs,
                absl::Span<const Value> outputs,
                absl::Span<const int> in_place);

// Copies whatever memory `result` shares, so that the caller may keep and
// change it.
absl::Status Unshare(Value& result);

// Puts `result` into the caller's tensor, unless it is there already.
absl::Status CopyInto(std::string_view name, const Value& result,
                      const Tensor& destination);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_SESSION_BOUNDARY_H_
