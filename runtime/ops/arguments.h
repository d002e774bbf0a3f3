// Small inputs that describe what an operator does: axes, sizes and bounds.

#ifndef ORTOLAN_RUNTIME_OPS_ARGUMENTS_H_
#define ORTOLAN_RUNTIME_OPS_ARGUMENTS_H_

#include <cstdint>
#include <string_view>

#include "runtime/ir/op.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {

// The elements of a numeric input. Empty if it is omitted.
Shape IntsOf(const Operands& operands, int input);

// An error unless the input is omitted or has exactly one element.
absl::Status RequireOneElement(const Operands& operands, int input,
                               std::string_view name);

// For an axis that Infer has checked.
constexpr int AxisIndex(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// Turns a list attribute of an old opset into the input that replaced it.
void MoveIntsToInput(ParseContext& context, std::string_view attribute,
                     int input);

// A constant of `shape`, which holds the one element `value` as a `type`.
Tensor NumberAs(ParseContext& context, double value, DataType type,
                ShapeView shape = {});

// Turns a float attribute into a scalar input of the same type as input 0.
void MoveFloatToInput(ParseContext& context, std::string_view attribute,
                      int input);

// Parses an operator that has no attributes.
template <typename OpType>
absl::StatusOr<OpPtr> ParsePlain(ParseContext& /*context*/) {
  return MakeOp(OpType());
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ARGUMENTS_H_
