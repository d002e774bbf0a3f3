// Operators that pick or place elements by index. Indices are int32 or int64,
// and count from the end if negative.

#ifndef ORTOLAN_RUNTIME_OPS_INDEXING_H_
#define ORTOLAN_RUNTIME_OPS_INDEXING_H_

#include <cstdint>
#include <optional>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/elementwise.h"

namespace ortolan {

// The error for an index that is outside an axis of `size` elements.
absl::Status IndexOutOfRange(int64_t index, int64_t size);

// Inputs: data, indices.
struct GatherOp : Op {
  explicit GatherOp(int64_t axis = 0) : axis(axis) {}
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t axis;
};

// Inputs: data, indices.
struct GatherElementsOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = 0;
};

// Inputs: data, indices.
struct GatherNDOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t batch_dims = 0;
};

// Inputs: data, indices, updates. Updates apply in order.
struct ScatterOp : Op {
  OpTraits traits() const override {
    return {.half = reduction ? HalfPolicy::kWiden : HalfPolicy::kEither};
  }

  // Add, Mul, Min or Max. Without one, an update replaces the element.
  std::optional<BinaryKind> reduction;
};

struct ScatterElementsOp : ScatterOp {
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = 0;
};

struct ScatterNDOp : ScatterOp {
  absl::Status Infer(InferContext& context) const override;
};

// Inputs: cache, update, write_indices?.
struct TensorScatterOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = -2;
  bool circular = false;
};

// Inputs: indices, depth, values.
struct OneHotOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(1)}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = -1;
  bool negative_indices = true;
};

// Inputs: data, condition. Without an axis, the data is flattened.
struct CompressOp : Op {
  OpTraits traits() const override {
    return {.late_outputs = true, .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;

  std::optional<int64_t> axis;
};

struct NonZeroOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;
};

// Outputs: values, first indices?, inverse indices?, counts?. Without an axis,
// the data is flattened.
struct UniqueOp : Op {
  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  std::optional<int64_t> axis;
  bool sorted = true;
};

// Inputs: data, k. Outputs: values, indices. The result is always sorted, with
// the lower index first among equals, and NaN above every number.
struct TopKOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(1)}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = -1;
  bool largest = true;
};

void RegisterIndexingOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_INDEXING_H_
