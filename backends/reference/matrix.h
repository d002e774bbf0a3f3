#ifndef ORTOLAN_BACKENDS_REFERENCE_MATRIX_H_
#define ORTOLAN_BACKENDS_REFERENCE_MATRIX_H_

#include <algorithm>
#include <cstdint>

#include "runtime/backend/kernel.h"

namespace ortolan::reference {

// c [m, n] += a [m, k] * b [k, n], all row-major. Every element sums in the
// order of k, whatever the threads.
template <typename T>
void MultiplyAdd(const RunContext& context, int64_t m, int64_t k, int64_t n,
                 const T* a, const T* b, T* c) {
  // The rows of b that stay in cache together.
  constexpr int64_t kBlock = 16;
  context.ParallelRanges(m, k * n, [=](IndexRange rows, int /*thread*/) {
    for (int64_t first = 0; first < k; first += kBlock) {
      const int64_t last = std::min(k, first + kBlock);
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        for (int64_t p = first; p < last; ++p) {
          const T factor = a[i * k + p];
          for (int64_t j = 0; j < n; ++j) c[i * n + j] += factor * b[p * n + j];
        }
      }
    }
  });
}

}  // namespace ortolan::reference

#endif  // ORTOLAN_BACKENDS_REFERENCE_MATRIX_H_
