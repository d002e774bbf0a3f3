// Products with the weights of MatMulNBits.

#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BLOCK_GEMM_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BLOCK_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/base/arithmetic.h"
#include "runtime/ops/quantized/block_weights.h"

namespace ortolan::onednn {

int64_t BlockPanelWidth();

// Each panel of BlockPanelWidth() columns is one stream. For every block it
// holds the columns' scales, then steps of one 32-bit word per column. A word
// holds four consecutive weights in its bytes, or four in their low halves and
// the next four in their high halves.
struct BlockWeights {
  // The tensors have passed MatMulNBitsOp::CheckWeights.
  static absl::StatusOr<BlockWeights> Pack(const MatMulNBitsOp& op,
                                           const Tensor& weights,
                                           const Tensor& scales,
                                           const Tensor* zeros, int threads);

  int64_t padded_depth() const { return blocks * block_size; }
  int64_t block_words() const { return block_size * bits / 32; }
  // In 32-bit words, for each column.
  int64_t panel_length() const { return blocks * (1 + block_words()); }

  int64_t depth = 0;
  int64_t columns = 0;
  int64_t blocks = 0;
  int64_t block_size = 0;
  // 4 or 8. Two-bit weights take four.
  int bits = 0;
  const uint32_t* words = nullptr;
  // [panels, blocks, panel width]. At most one is set.
  const uint8_t* byte_zeros = nullptr;
  const float* float_zeros = nullptr;
  float default_zero = 0;
  std::shared_ptr<void> storage;
};

// The left-hand side, padded to whole blocks, with the sum of each chunk of it.
// As int8, each chunk has a scale too, and the order is by chunk and then by
// row.
struct BlockInput {
  BlockInput(const BlockWeights& weights, int64_t rows, bool as_int8,
             std::byte* storage);
  static size_t Bytes(const BlockWeights& weights, int64_t rows, bool as_int8);

  // Fills these rows from `a`, which starts at row 0.
  void Fill(const float* a, IndexRange rows) const;

  bool as_int8;
  // Of the weights.
  int bits;
  int64_t rows;
  int64_t depth;
  int64_t chunk_size;
  // In a row.
  int64_t chunks;
  float* sums;
  float* scales;
  std::byte* values;
};

// y = input * weights + bias?, for part of y. `columns` begins a panel.
void MultiplyByBlocks(const BlockInput& input, const BlockWeights& weights,
                      const float* bias, IndexRange rows, IndexRange columns,
                      float* y);

// Writes these columns as float panels of `panel_width`, the last of which may
// hold anything beyond them.
void DequantizePanels(const BlockWeights& weights, IndexRange columns,
                      int64_t panel_width, float* panels);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_BLOCK_GEMM_H_
