// What the onnx library's schemas say of the standard operators. Its own
// inference is never run, since it is not hardened against bad models.

#ifndef ORTOLAN_RUNTIME_IMPORT_SCHEMAS_H_
#define ORTOLAN_RUNTIME_IMPORT_SCHEMAS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/import/signature.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

// Empty for a domain that is not standard.
std::optional<int> NewestOpset(std::string_view domain);

// Empty if the operator is not in that opset.
std::optional<Signature> StandardSignature(const std::string& domain,
                                           const std::string& op_type,
                                           int opset);

// The definition of `node`, which has passed its signature, in terms of other
// operators.
absl::StatusOr<FunctionSpec> StandardFunction(
    const NodeSpec& node, int opset, absl::Span<const ValueType> input_types);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SCHEMAS_H_
