// Operators that read or change a shape and move no element.

#ifndef ORTOLAN_RUNTIME_OPS_SHAPE_H_
#define ORTOLAN_RUNTIME_OPS_SHAPE_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

struct ShapeOp : Op {
  OpTraits traits() const override {
    return {.reads_only_shapes = true, .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
  // The axes that it reports.
  IndexRange Axes(int rank) const;

  int64_t start = 0;
  int64_t end = std::numeric_limits<int64_t>::max();
};

// A list of constants and of its inputs' dimensions.
struct DimensionsOp : Op {
  struct Part {
    // Negative for `constant`.
    int input = -1;
    int64_t constant = 0;
    ShapeOp axes;
    // There must be exactly one such axis.
    bool single = false;
  };

  OpTraits traits() const override { return ShapeOp().traits(); }
  absl::Status Infer(InferContext& context) const override;

  std::vector<Part> parts;
  // The output has no axes. There is then one part, which is single.
  bool scalar = false;
};

struct SizeOp : Op {
  OpTraits traits() const override {
    return {.reads_only_shapes = true, .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
};

// Gives input 0 another shape, which input 1 may describe.
struct ViewOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(1),
            .view = true,
            .half = HalfPolicy::kEither};
  }
};

// Inputs: data, shape.
struct ReshapeOp : ViewOp {
  absl::Status Infer(InferContext& context) const override;

  // Whether 0 means zero, rather than the input's dimension.
  bool allow_zero = false;
};

struct FlattenOp : ViewOp {
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = 1;
};

// Inputs: data, axes?.
struct SqueezeOp : ViewOp {
  absl::Status Infer(InferContext& context) const override;
};

// Inputs: data, axes.
struct UnsqueezeOp : ViewOp {
  absl::Status Infer(InferContext& context) const override;
};

void RegisterShapeOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_SHAPE_H_
