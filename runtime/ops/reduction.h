// Operators that combine the elements along axes.

#ifndef ORTOLAN_RUNTIME_OPS_REDUCTION_H_
#define ORTOLAN_RUNTIME_OPS_REDUCTION_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

enum class ReduceKind : uint8_t {
  kSum,
  kMean,
  kProd,
  kMax,
  kMin,
  kL1,
  kL2,
  kSumSquare,
  kLogSum,
  kLogSumExp
};

// Inputs: data, axes?. Every kind keeps NaN.
struct ReduceOp : Op {
  explicit ReduceOp(ReduceKind kind, bool keep_dims = true)
      : kind(kind), keep_dims(keep_dims) {}
  OpTraits traits() const override { return {.value_inputs = InputMask(1)}; }
  absl::Status Infer(InferContext& context) const override;
  // The input's shape, with 1 for each axis that is reduced.
  absl::StatusOr<Shape> KeptShape(const Operands& operands) const;

  ReduceKind kind;
  bool keep_dims;
  // Whether a missing or empty list of axes means none, rather than all.
  bool noop_with_empty_axes = false;
};

// ArgMax and ArgMin. NaN beats every number.
struct ArgReduceOp : Op {
  absl::Status Infer(InferContext& context) const override;

  bool largest = true;
  int64_t axis = 0;
  bool keep_dims = true;
  bool last_among_equals = false;
};

// CumSum and CumProd. Inputs: data, axis.
struct CumulativeOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(1)}; }
  absl::Status Infer(InferContext& context) const override;

  bool product = false;
  bool exclusive = false;
  bool reverse = false;
};

void RegisterReductionOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_REDUCTION_H_
