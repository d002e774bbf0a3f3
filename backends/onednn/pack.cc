// Packs the right-hand matrices of backends/onednn/gemm.h.

#include <algorithm>

#include "backends/onednn/gemm.h"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/pack.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Rows at a time: enough to read whole cache lines of a transposed matrix, and
// few enough to stay in the cache across the panels of a plain one.
constexpr int64_t kDepthBlock = 32;

// Turns four consecutive depths of four columns into four rows of a panel.
HWY_INLINE void Transpose4x4(const float* from, int64_t column_stride,
                             float* to) {
  const hn::Full128<float> d;
  hn::Vec<decltype(d)> pairs[4];
  for (int i = 0; i < 2; ++i) {
    const auto even = hn::LoadU(d, from + i * column_stride);
    const auto odd = hn::LoadU(d, from + (i + 2) * column_stride);
    pairs[i] = hn::InterleaveLower(d, even, odd);
    pairs[i + 2] = hn::InterleaveUpper(d, even, odd);
  }
  for (int i = 0; i < 4; i += 2) {
    hn::StoreU(hn::InterleaveLower(d, pairs[i], pairs[i + 1]), d,
               to + i * kPanelFloats);
    hn::StoreU(hn::InterleaveUpper(d, pairs[i], pairs[i + 1]), d,
               to + (i + 1) * kPanelFloats);
  }
}

void PackBlock(MatrixView from, int64_t depth, int64_t columns, float* to) {
  if (from.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < kPanelFloats; i += kFloatLanes) {
        const Floats values =
            i < columns
                ? LoadUpTo(from.data + k * from.row_stride + i, columns - i)
                : Splat(0);
        hn::StoreU(values, FloatTag(), to + k * kPanelFloats + i);
      }
    }
    return;
  }
  if (columns < kPanelFloats) std::fill_n(to, depth * kPanelFloats, 0.0f);
  const int64_t whole_depth = from.row_stride == 1 ? depth / 4 * 4 : 0;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t i = 0; i < whole_columns; i += 4) {
    for (int64_t k = 0; k < whole_depth; k += 4)
      Transpose4x4(from.data + i * from.column_stride + k, from.column_stride,
                   to + k * kPanelFloats + i);
  }
  for (int64_t i = whole_depth == depth ? whole_columns : 0; i < columns; ++i) {
    for (int64_t k = i < whole_columns ? whole_depth : 0; k < depth; ++k)
      to[k * kPanelFloats + i] =
          from.data[k * from.row_stride + i * from.column_stride];
  }
}

}  // namespace

void PackHere(MatrixView matrix, int64_t depth, int64_t columns,
              float* storage) {
  // A few panels at a time, so that neither side has too many streams.
  const int64_t group =
      matrix.column_stride == 1 ? 16 * kPanelFloats : kPanelFloats;
  for (int64_t first = 0; first < columns; first += group) {
    for (int64_t k = 0; k < depth; k += kDepthBlock) {
      for (int64_t i = first; i < std::min(first + group, columns);
           i += kPanelFloats) {
        const MatrixView block = {
            matrix.data + k * matrix.row_stride + i * matrix.column_stride,
            matrix.row_stride, matrix.column_stride};
        PackBlock(block, std::min(kDepthBlock, depth - k),
                  std::min(kPanelFloats, columns - i),
                  storage + i * depth + k * kPanelFloats);
      }
    }
  }
}

int64_t PanelWidthHere() { return kPanelFloats; }
int64_t VectorFloatsHere() { return kFloatLanes; }

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(PackHere);
HWY_EXPORT(PanelWidthHere);
HWY_EXPORT(VectorFloatsHere);

int64_t VectorFloats() { return HWY_DYNAMIC_DISPATCH(VectorFloatsHere)(); }

int64_t PanelWidth() { return HWY_DYNAMIC_DISPATCH(PanelWidthHere)(); }

Panels PackPanels(MatrixView matrix, int64_t depth, int64_t columns,
                  float* storage) {
  HWY_DYNAMIC_DISPATCH(PackHere)(matrix, depth, columns, storage);
  return {storage, depth, columns};
}

Panels PackPanels(MatrixView matrix, int64_t depth, int64_t columns,
                  float* storage, int threads) {
  constexpr int64_t kLeastFloatsPerThread = 16384;
  const int64_t width = PanelWidth();
  const int64_t panels = CeilDiv(columns, width);
  const int64_t parts = std::min(
      {int64_t{threads}, panels, depth * columns / kLeastFloatsPerThread + 1});
  ParallelFor(threads, parts, [&](int64_t part, int) {
    const IndexRange range = SplitEvenly(panels, parts, part);
    const int64_t first = range.begin * width;
    PackPanels({matrix.data + first * matrix.column_stride, matrix.row_stride,
                matrix.column_stride},
               depth, std::min(range.end * width, columns) - first,
               storage + first * depth);
  });
  return {storage, depth, columns};
}

absl::StatusOr<PackedMatrix> PackedMatrix::Pack(MatrixView matrix,
                                                int64_t depth, int64_t columns,
                                                int threads) {
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<void> storage,
      AllocateBytes(PanelsSize(depth, columns) * sizeof(float)));
  const Panels panels = PackPanels(matrix, depth, columns,
                                   static_cast<float*>(storage.get()), threads);
  return PackedMatrix{panels, std::move(storage)};
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
