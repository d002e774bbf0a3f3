// Vector loops over single rows of floats.

#ifndef ORTOLAN_BACKENDS_ONEDNN_ROWS_H_
#define ORTOLAN_BACKENDS_ONEDNN_ROWS_H_

#include <cstdint>

#include "backends/onednn/gemm.h"

namespace ortolan::onednn {

// y = x * matrix, without packing. One of the matrix's strides is 1.
void MultiplyVector(const float* x, MatrixView matrix, int64_t depth,
                    int64_t columns, float* y);

struct RowExponentials {
  float largest;
  float sum;
};

// Writes exp(x - largest) to `y`, which may be `x`, for x = scale * input +
// mask. `mask` may be null. The sum is NaN if any x is, or if the largest is
// infinite.
RowExponentials Exponentiate(const float* input, float scale, const float* mask,
                             int64_t size, float* y);

void LogSoftmaxRow(const float* x, int64_t size, float* y);

// y = x * factor + offset, in place if need be.
void ScaleRow(const float* x, float factor, float offset, int64_t size,
              float* y);

float SumRow(const float* x, int64_t size);
bool AllFinite(const float* x, int64_t size);

// The first position that is NaN or beyond `bar`, in the direction `above`
// says, or else `size`.
int64_t FindBeyond(const float* x, int64_t size, float bar, bool above);

struct RowStatistics {
  float mean;
  float inverse_deviation;
};

// Normalises one row. `bias` may be null. With `rms` the mean is taken as zero.
RowStatistics NormalizeRow(const float* x, const float* scale,
                           const float* bias, int64_t size, float epsilon,
                           bool rms, float* y);

// Softmax down each of `columns` columns of `length` rows, `stride` apart.
void SoftmaxColumns(const float* x, int64_t length, int64_t stride,
                    int64_t columns, bool log, float* y);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_ROWS_H_
