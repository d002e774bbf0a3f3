// What the attention operators need beside their core.

#ifndef ORTOLAN_RUNTIME_OPS_ATTENTION_PARTS_H_
#define ORTOLAN_RUNTIME_OPS_ATTENTION_PARTS_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/attention.h"

namespace ortolan {

// The scores of `attention`, from the same inputs. A key that a query does not
// see is -infinity from kMasked on.
struct AttentionScoresOp : Op {
  enum Stage : uint8_t { kScaled, kCapped, kMasked, kProbabilities };

  absl::Status Infer(InferContext& context) const override;

  ScaledDotProductAttentionOp attention;
  Stage stage = kScaled;
};

// [batch, sequence, heads * size] -> [batch, heads, sequence, size]. An input
// that has four axes already stays as it is.
struct SplitHeadsOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kEither}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t heads = 1;
};

// x, original. Undoes to x what SplitHeadsOp did to the original.
struct MergeHeadsOp : Op {
  absl::Status Infer(InferContext& context) const override;
};

// mask, k -> an additive float mask for attention to k. The int32
// mask is one of:
//
//   [batch]                 where each sample's keys end
//   [2 * batch]             those, and then where they begin
//   [batch, keys]           positive for the keys that count
//   [batch, queries, keys]  likewise, for each query
struct PaddingMaskOp : Op {
  absl::Status Infer(InferContext& context) const override;

  float masked_value = 0;
};

// past?, update, lengths, total -> present, all [batch, heads, sequence, size]
// but for the int64 lengths [batch] and the scalar total. A sample's present is
// the first `length` of its past, then its update, then zeros up to the larger
// of `total` and the past's size.
struct AppendToCacheOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(3), .half = HalfPolicy::kEither};
  }
  absl::Status Infer(InferContext& context) const override;
};

// x [batch, heads, sequence, size] or [batch, sequence, heads * size], cosines,
// sines, positions?.
//
// Positions are [batch, sequence], or of a lower rank to give only each
// sample's first. They pick rows of the tables. Without them the tables are
// [batch, sequence, pairs]. A batch of 1 broadcasts in all of these.
struct RotaryEmbeddingOp : Op {
  struct Geometry {
    int64_t batch = 0;
    int64_t heads = 0;
    int64_t sequence = 0;
    int64_t head_size = 0;
    // The leading 2 * pairs elements of each head are rotated.
    int64_t pairs = 0;
  };

  absl::StatusOr<Geometry> Measure(const Operands& operands) const;
  absl::Status Infer(InferContext& context) const override;

  // For three axes. If zero, a head is twice as long as a row of the tables.
  int64_t heads = 0;
  // Zero for as much as the tables cover.
  int64_t rotated_size = 0;
  // Pairs are neighbours, rather than one from each half.
  bool interleaved = false;
};

// query, key, value, past state?, decay?, beta? -> output, present state.
struct LinearAttentionOp : Op {
  absl::Status Infer(InferContext& context) const override;

  int64_t heads = 1;
  int64_t key_heads = 1;
  // Zero for 1 / sqrt(head size).
  float scale = 0;
};

void RegisterAttentionPartOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ATTENTION_PARTS_H_
