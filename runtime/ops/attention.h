// The core that every attention operator expands to.

#ifndef ORTOLAN_RUNTIME_OPS_ATTENTION_H_
#define ORTOLAN_RUNTIME_OPS_ATTENTION_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/op.h"

namespace ortolan {

struct AttentionGeometry {
  Shape output_shape() const { return {batch, heads, queries, value_size}; }
  Shape scores_shape() const { return {batch, heads, queries, keys}; }
  int64_t KeyHead(int64_t head) const { return head / (heads / key_heads); }

  int64_t batch = 0;
  int64_t heads = 0;
  // Divides `heads`.
  int64_t key_heads = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t head_size = 0;
  int64_t value_size = 0;
  float scale = 1;
};

// softmax(cap(scale * q * k') + mask) * v, over the keys that each query sees.
//
//   0 q         [batch, heads, queries, head_size]
//   1 k         [batch, key_heads, keys, head_size]
//   2 v         [batch, key_heads, keys, value_size]
//   3 mask?     of q's type; broadcasts to [batch, heads, queries, keys]
//   4 offsets?  int64, one element or one per batch entry: the position of the
//               first query among the keys. Zero if omitted. Any value is safe.
struct ScaledDotProductAttentionOp : Op {
  absl::StatusOr<AttentionGeometry> Geometry(ShapeView q, ShapeView k,
                                             ShapeView v) const;
  // Checks the mask and the offsets, which are inputs 3 and 4.
  static absl::Status CheckMasks(const AttentionGeometry& geometry,
                                 const Operands& operands);
  // Reads input 4, bounded so that sums with it cannot overflow.
  static int64_t Offset(const Operands& operands, int64_t batch_index);

  // The keys that the query at `position`, its index plus the offset, sees. The
  // others are never read. Both ends rise with the position.
  IndexRange VisibleKeys(int64_t position, int64_t keys) const {
    if (!causal) return {0, keys};
    const int64_t end = std::clamp<int64_t>(position + 1, 0, keys);
    return {window > 0 ? std::clamp<int64_t>(position + 1 - window, 0, end) : 0,
            end};
  }

  absl::Status Infer(InferContext& context) const override;

  // 1 / sqrt(head_size) if empty.
  std::optional<float> scale;
  // If positive, cap(x) is softcap * tanh(x / softcap).
  float softcap = 0;
  // A query sees no key beyond its own position.
  bool causal = false;
  // If positive, a causal query sees only this many keys, its own included.
  int64_t window = 0;
  // A query that sees no key, or whose scores are all -infinity, gives zeros.
  // Otherwise it gives NaN, as Softmax would.
  bool zero_masked_rows = false;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ATTENTION_H_
