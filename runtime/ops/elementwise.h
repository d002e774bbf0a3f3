// Operators that compute each output element from the inputs' elements at the
// same position, after broadcasting.

#ifndef ORTOLAN_RUNTIME_OPS_ELEMENTWISE_H_
#define ORTOLAN_RUNTIME_OPS_ELEMENTWISE_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

enum class UnaryKind : uint8_t {
  kAbs,
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCeil,
  kCelu,  // x > 0 ? x : alpha * (exp(x / alpha) - 1)
  kCos,
  kCosh,
  kElu,  // x < 0 ? alpha * (exp(x) - 1) : x
  kErf,
  kExp,
  kFloor,
  kGelu,
  kGeluTanh,
  kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
  kHardSwish,    // x * clamp(x / 6 + 0.5, 0, 1)
  kLeakyRelu,    // x < 0 ? alpha * x : x
  kLog,
  kMish,
  kNeg,
  kReciprocal,
  kRelu,
  kRound,   // Halves go to even.
  kSelu,    // beta * Elu(x)
  kShrink,  // x < -alpha ? x + beta : x > alpha ? x - beta : 0
  kSigmoid,
  kSign,
  kSin,
  kSinh,
  kSoftplus,
  kSoftsign,
  kSqrt,
  kSwish,  // x * sigmoid(alpha * x)
  kTan,
  kTanh,
  kThresholdedRelu,  // x > alpha ? x : 0
  // On integers.
  kBitwiseNot,
  // With a bool result.
  kNot,
  kIsNaN,
  kIsInf,  // Finds +inf if alpha is not zero, and -inf if beta is not.
};

// NaN gives NaN wherever the result is floating.
struct UnaryOp : Op {
  explicit UnaryOp(UnaryKind kind, float alpha = 0, float beta = 0)
      : kind(kind), alpha(alpha), beta(beta) {}
  absl::Status Infer(InferContext& context) const override;

  UnaryKind kind;
  float alpha;
  float beta;
};

enum class BinaryKind : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,  // The exponent may have another type than the base.
  kMin,
  kMax,
  kPRelu,  // a < 0 ? a * b : a. Only b is broadcast.
  kMod,    // Has the sign of b.
  kFmod,   // Has the sign of a.
  // On integers or bools.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  // With a bool result.
  kEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
};

constexpr bool IsComparison(BinaryKind kind) {
  return kind >= BinaryKind::kEqual;
}

// Min and Max keep NaN. Integers wrap, and their division by zero is an error.
struct BinaryOp : Op {
  explicit BinaryOp(BinaryKind kind) : kind(kind) {}
  absl::Status Infer(InferContext& context) const override;

  BinaryKind kind;
};

// min(max(x, low), high). Inputs: x, low?, high?. Each bound has one element.
struct ClipOp : Op {
  absl::Status Infer(InferContext& context) const override;
};

// Inputs: condition, x, y.
struct WhereOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;
};

void RegisterElementwiseOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ELEMENTWISE_H_
