#include "backends/onednn/gemm.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

#include "backends/onednn/bfloat16.h"
#include "backends/onednn/inner_product.h"
#include "backends/onednn/strip.h"
#include "runtime/base/memory.h"

namespace ortolan::onednn {
namespace {

// This much of the left-hand matrix stays in the second-level cache.
constexpr int64_t kResidentFloats = 48 << 10;

}  // namespace

Panels Panels::For(int64_t rows) const {
  // Fewer wait for the weights either way.
  constexpr int64_t kLeastRows = 20;
  Panels panels = *this;
  if (rows < kLeastRows) panels.balance = {};
  return panels;
}

absl::StatusOr<PackedMatrix> PackedMatrix::ForProducts(
    const BackendOptions& options) && {
  if (options.precision == Precision::kBfloat16)
    return Narrowed(options.threads);
  if (!InnerProductPays(panels)) return std::move(*this);
  return Balanced(std::move(*this), options.threads);
}

float* ThreadFloats(int64_t count) {
  // A thread_local vector would be gone when a program's exit handlers run.
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    if (pthread_key_create(&made, std::free) != 0) throw std::bad_alloc();
    return made;
  }();
  thread_local int64_t capacity = 0;
  void* buffer = pthread_getspecific(key);
  if (buffer != nullptr && count <= capacity)
    return static_cast<float*>(buffer);
  void* larger = std::aligned_alloc(kAlignment,
                                    RoundUp(count * sizeof(float), kAlignment));
  if (larger == nullptr || pthread_setspecific(key, larger) != 0) {
    std::free(larger);
    throw std::bad_alloc();
  }
  std::free(buffer);
  capacity = count;
  return static_cast<float*>(larger);
}

void MultiplyBlock(const Product& product, IndexRange rows,
                   IndexRange columns) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  if (product.b.balanced())
    return MultiplyBalancedBlock(product, rows, columns);
  // Depths count the rows of the panels. Each may meet two words of a left-hand
  // row.
  const bool paired = product.b.paired;
  const int64_t depth = CeilDiv(product.b.depth, paired ? 2 : 1);
  const bool narrows = paired && MultipliesBfloat16();
  const int64_t words = paired && !narrows ? 2 : 1;
  const int64_t pieces = std::max<int64_t>(
      (depth * words + product.b.piece_depth / 2) / product.b.piece_depth, 1);
  const int64_t piece_depth = RoundUp(CeilDiv(depth, pieces), 16);
  const int64_t panel_width = PanelWidth();
  const int64_t width = StripWidth(rows.size());
  const auto weights = [&](int64_t k, int64_t column) {
    return product.b.data + column * depth + k * panel_width;
  };

  const float* left = product.a + rows.begin * product.a_stride;
  // At most a block's rows by a piece's depth.
  float* narrowed = narrows ? ThreadFloats(rows.size() * piece_depth) : nullptr;
  // Few weights stay in the cache, and bfloat16 leaves too little time to wait
  // for the residual.
  const bool fetches_residual =
      narrows && pieces == 1 && product.finish.residual != nullptr &&
      depth * product.b.columns <= 3 * kResidentFloats;
  const auto multiply = [&](int64_t k, int64_t column, const float* upcoming) {
    Strip strip =
        StripOf(product, rows.begin, {k, std::min(k + piece_depth, depth)},
                {column, std::min(column + width, columns.end)});
    strip.a = narrows ? narrowed : left + k * words;
    strip.a_stride = narrows ? piece_depth : product.a_stride;
    strip.rows = rows.size();
    // With so few rows, the weights are a plain stream that the processor
    // follows by itself.
    strip.upcoming = upcoming;
    strip.upcoming_floats = rows.size() > 2 ? strip.depth * panel_width : 0;
    if (fetches_residual) {
      // This strip's share of the next block's.
      strip.upcoming_floats = rows.size() * strip.columns;
      strip.upcoming = product.finish.residual + rows.end * product.c_stride +
                       rows.size() * column;
    }
    paired ? MultiplyPairedStrip(strip) : MultiplyStrip(strip);
  };

  if (!narrows &&
      (pieces == 1 || rows.size() * depth * words <= kResidentFloats)) {
    for (int64_t column = columns.begin; column < columns.end;
         column += width) {
      int64_t k = 0;
      do {
        multiply(k, column, weights(std::min(k + piece_depth, depth), column));
      } while ((k += piece_depth) < depth);
    }
    return;
  }
  for (int64_t k = 0; k < depth; k += piece_depth) {
    for (int64_t i = 0; narrows && i < rows.size(); ++i)
      NarrowRow(left + i * product.a_stride + 2 * k,
                std::min(2 * piece_depth, product.b.depth - 2 * k),
                narrowed + i * piece_depth);
    for (int64_t column = columns.begin; column < columns.end;
         column += width) {
      const int64_t next = column + width;
      multiply(k, column,
               next < columns.end ? weights(k, next)
               : k + piece_depth < depth
                   ? weights(k + piece_depth, columns.begin)
                   : weights(0, next));
    }
  }
}

}  // namespace ortolan::onednn
