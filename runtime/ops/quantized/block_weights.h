// Weights of a few bits, packed in bytes, with a scale for each block.

#ifndef ORTOLAN_RUNTIME_OPS_QUANTIZED_BLOCK_WEIGHTS_H_
#define ORTOLAN_RUNTIME_OPS_QUANTIZED_BLOCK_WEIGHTS_H_

#include <cstdint>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// Field `index` of `bits` bits, counting from the low end of the first byte.
inline int PackedField(const uint8_t* bytes, int64_t index, int bits) {
  return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

// a [..., depth] times the transpose of weights [columns, depth], plus the
// bias.
struct MatMulNBitsOp : Op {
  // kWeights is [columns, blocks(), block_size fields]. kScales and kZeros are
  // [columns, blocks()], the latter as floats or as packed fields. kGroups
  // names the block whose parameters each step in depth takes.
  enum Input : uint8_t { kA, kWeights, kScales, kZeros, kGroups, kBias };

  int64_t blocks() const { return CeilDiv(depth, block_size); }
  int64_t column_bytes() const { return blocks() * block_size * bits / 8; }
  // `zeros` is null if the node has none.
  float Zero(const Tensor* zeros, int64_t column, int64_t block) const;

  // Whether these have the right sizes.
  absl::Status CheckWeights(const Tensor& weights, const Tensor& scales,
                            const Tensor* zeros) const;
  absl::Status Infer(InferContext& context) const override;

  int64_t depth = 0;
  int64_t columns = 0;
  int64_t block_size = 0;
  int bits = 4;
  // The model allows `a` to be rounded to int8, block by block.
  bool allow_int8 = false;
};

// The weights of MatMulBnb4 as floats. Inputs: codes, each block's scale.
struct UnpackBnb4Op : Op {
  OpTraits traits() const override { return {.defer_folding = true}; }
  absl::Status Infer(InferContext& context) const override;

  Shape shape;
  int64_t block_size = 0;
  // The codes are NF4 rather than FP4.
  bool normal_float = false;
};

// Gather, then dequantisation. Inputs: data, indices, scales, zero points?.
struct GatherBlockQuantizedOp : Op {
  struct Geometry {
    // Of the data, in fields.
    Shape shape;
    int gather_axis;
    int quantize_axis;
    // uint8 data and zero points pack several along their last axis.
    int fields_per_element;
  };
  absl::StatusOr<Geometry> Resolve(const Operands& operands) const;
  absl::Status Infer(InferContext& context) const override;

  int64_t gather_axis = 0;
  int64_t quantize_axis = 1;
  int64_t block_size = 0;
  int bits = 4;
};

void RegisterBlockWeightOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_QUANTIZED_BLOCK_WEIGHTS_H_
