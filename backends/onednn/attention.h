#ifndef ORTOLAN_BACKENDS_ONEDNN_ATTENTION_H_
#define ORTOLAN_BACKENDS_ONEDNN_ATTENTION_H_

#include <array>
#include <cstdint>

#include "runtime/ops/attention.h"

namespace ortolan::onednn {

// Attention that reads and writes through the Transposes round it.
//
// Inputs 0 to 4 are those of `core`. Any after them have one element each, and
// multiply the scores.
struct FusedAttentionOp : Op {
  static constexpr int kFirstFactor = 5;

  absl::Status Infer(InferContext& context) const override;

  ScaledDotProductAttentionOp core;
  // It stands for two MatMuls round a Softmax. So operands have any rank from 2
  // up, k is [..., head_size, keys], and everything broadcasts, the mask too.
  bool from_products = false;
  // A query whose probabilities are NaN takes them as zero.
  bool zero_nan_rows = false;
  // For q, k and v, and for the result. Empty for none.
  std::array<Shape, 3> input_permutations;
  Shape output_permutation;
};

// One operand of an AttentionProblem: a matrix for each index of the batch.
struct AttentionOperand {
  Shape batch_strides;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// The op's work as plain strides. k has a row for each key.
struct AttentionProblem {
  static absl::StatusOr<AttentionProblem> Of(const FusedAttentionOp& op,
                                             const Operands& operands);

  Shape batch;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t head_size = 0;
  int64_t value_size = 0;
  float scale = 1;
  Shape output_shape;
  AttentionOperand q;
  AttentionOperand k;
  AttentionOperand v;
  AttentionOperand mask;
  AttentionOperand output;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_ATTENTION_H_
