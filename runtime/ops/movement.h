// Operators that copy elements to places that shapes alone decide.

#ifndef ORTOLAN_RUNTIME_OPS_MOVEMENT_H_
#define ORTOLAN_RUNTIME_OPS_MOVEMENT_H_

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// A walk over a tensor's elements: index i of `shape` is the element at
// offset + OffsetOf(i, strides). Strides may be zero or negative.
struct StridedView {
  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

// The operators that have a `Source` write the elements of that view of input 0
// in order. Call it only if Infer has passed and the output is not empty.

struct TransposeOp : Op {
  explicit TransposeOp(Shape permutation = {})
      : permutation(std::move(permutation)) {}
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;
  StridedView Source(const Operands& operands) const;

  // Empty to reverse the axes. Otherwise holds each of 0 to size() - 1 once.
  Shape permutation;
};

// Inputs: data, starts, ends, axes?, steps?.
struct SliceOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(1, 2, 3, 4), .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
  StridedView Source(const Operands& operands) const;
};

// Inputs: data, shape.
struct ExpandOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(1), .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
  StridedView Source(const Operands& operands) const;
};

// Inputs: data, repeats. At opset 1: data, repeats, axis.
struct TileOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(1, 2), .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
  StridedView Source(const Operands& operands) const;
};

struct DepthToSpaceOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;
  StridedView Source(const Operands& operands) const;

  int64_t block = 1;
  // Mode "CRD", as in a pixel shuffle, rather than "DCR".
  bool channels_outermost = false;
};

struct SpaceToDepthOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;
  StridedView Source(const Operands& operands) const;

  int64_t block = 1;
};

// As in ONNX Runtime, an input that adds nothing along the axis need not fit
// the others.
struct ConcatOp : Op {
  explicit ConcatOp(int64_t axis = 0) : axis(axis) {}
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t axis;
};

// Inputs: data, sizes?. Without sizes the parts are equal.
struct SplitOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(1), .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
  // Each part's length along the axis, omitted outputs included.
  absl::StatusOr<Shape> Sizes(const Operands& operands) const;

  int64_t axis = 0;
  int parts = 1;
  bool allow_short_last = false;
};

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// How Pad treats one axis: it keeps `kept` elements from `first` on, and adds
// `before` and `after` round them.
struct PaddedAxis {
  int64_t size() const { return before + kept + after; }
  // The input position that an output position copies, or -1 for the constant.
  int64_t SourceOf(int64_t position, PadMode mode) const;

  int64_t before = 0;
  int64_t first = 0;
  int64_t kept = 0;
  int64_t after = 0;
};
using PaddedAxes = absl::InlinedVector<PaddedAxis, 6>;

// Inputs: data, pads, constant?, axes?. Negative pads crop.
struct PadOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(1, 3), .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
  absl::StatusOr<PaddedAxes> Axes(const Operands& operands) const;

  PadMode mode = PadMode::kConstant;
};

// Inputs: data, diagonal?.
struct TriluOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  bool upper = true;
};

// Inputs: data, lengths. Time and batch are the first two axes.
struct ReverseSequenceOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  bool time_first = true;
};

// The rules of Concat and Split, which their forms on sequences share.
absl::StatusOr<Shape> ConcatShape(int count,
                                  absl::FunctionRef<const Shape&(int)> shape_of,
                                  int64_t axis);
absl::Status CheckSplitSizes(ShapeView sizes, int64_t length);

void RegisterMovementOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_MOVEMENT_H_
