// Exact products of 8-bit matrices, a block at a time.

#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_GEMM_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_GEMM_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "backends/onednn/quantized/byte_format.h"
#include "backends/onednn/quantized/integer_weights.h"
#include "runtime/base/arithmetic.h"

namespace ortolan::onednn {

// The rows of the register tile.
inline constexpr int64_t kIntegerTileRows = 6;
// The columns that are summed before they are finished. No panel is wider.
inline constexpr int64_t kStripWidth = 64;

int64_t IntegerPanelWidth();
IntegerMethod BestIntegerMethod();

// Turns sums of unsigned inputs times signed weights into the output. The
// arrays have one value for each column.
struct SumEpilogue {
  // Added to the sums.
  const int32_t* offsets = nullptr;
  // If not null, multiplied by the sum of the input's row, and added.
  const int32_t* row_factors = nullptr;
  // Both are null for an int32 output, and `biases` may be for any.
  const float* scales = nullptr;
  const float* biases = nullptr;

  DataType type = DataType::kInt32;
  // For an 8-bit output.
  ByteFormat format;
  // Element (row, column) of the output is at row * y_stride + column.
  std::byte* y = nullptr;
  int64_t y_stride = 0;
};

// Some consecutive rows of the left-hand side.
struct ByteRows {
  // The first of them.
  const uint8_t* data = nullptr;
  int64_t stride = 0;
  uint8_t flip = 0;
  // Which they are in the output.
  IndexRange rows;
};

size_t IntegerScratchBytes(int64_t rows, int64_t depth);

// Computes and finishes a block on the calling thread. `columns` begins at a
// multiple of IntegerPanelWidth().
void MultiplyIntegers(const ByteRows& x, const IntegerWeights& weights,
                      IndexRange columns, const SumEpilogue& epilogue,
                      std::byte* scratch);

// Where in a row of depthwise weights a channel lies.
int64_t DepthwisePlace(int64_t channel);

// Neighbouring pixels of a depthwise convolution.
struct DepthwiseRun {
  // Where the first pixel's taps are, an even number of them. Each further
  // pixel's lie `step` bytes on.
  absl::Span<const uint8_t* const> taps;
  int64_t step = 0;
  DataType type = DataType::kUint8;
  int64_t channels = 0;
  // Rows padded to whole strips, in the order of DepthwisePlace: the values
  // that the sums start from, then the weights of each two taps, less their
  // zero points, in 16 bits each.
  const int32_t* weights = nullptr;
  // Which rows of the output they are.
  IndexRange pixels;
};

// Ignores the epilogue's row factors. `sums` has room for each pixel's channels
// in whole strips.
void MultiplyDepthwise(const DepthwiseRun& run, const SumEpilogue& epilogue,
                       int32_t* sums);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_GEMM_H_
