// Attribute conventions that the operators of ai.onnx.ml share.

#ifndef ORTOLAN_RUNTIME_OPS_ML_ATTRIBUTES_H_
#define ORTOLAN_RUNTIME_OPS_ML_ATTRIBUTES_H_

#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {

// The one attribute among `names`, each a list or a tensor, that is not empty,
// as a vector. Fails the context unless there is exactly one.
Tensor OneListOf(ParseContext& context,
                 absl::Span<const std::string_view> names);

// A list of floats or a numeric tensor, under either name. Empty if absent.
std::vector<double> RealList(ParseContext& context, std::string_view name);

// Makes input 0 float if it is not.
void CastInputToFloat(ParseContext& context);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ML_ATTRIBUTES_H_
