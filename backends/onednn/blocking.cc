#include "backends/onednn/blocking.h"

#include <algorithm>
#include <numeric>

#include "backends/onednn/gemm.h"

namespace ortolan::onednn {
namespace {

constexpr int64_t kMostRows = 132;
constexpr int64_t kMostColumns = 256;
// Fewer rows than this would wait for the weights.
constexpr int64_t kLeastRows = 54;
// This many stay in the second-level cache.
constexpr int64_t kFewWeights = 100 << 10;
constexpr int64_t kGatheredFloats = 40 << 10;

// The least count of at least `blocks` parts that, times `others`, is a
// multiple of `threads`.
int64_t EvenCount(int64_t blocks, int64_t others, int threads, int64_t limit) {
  return std::min(RoundUp(blocks, threads / std::gcd<int64_t>(threads, others)),
                  limit);
}

}  // namespace

int64_t LeastRowsFor(int64_t weights) {
  return weights <= kFewWeights / 4 ? 4 * TileRows()
         : weights <= kFewWeights   ? kLeastRows
                                    : 2 * kLeastRows;
}

int UsefulThreads(double multiply_adds, int threads) {
  constexpr double kLeastPerThread = 1 << 16;
  return static_cast<int>(
      std::clamp<double>(multiply_adds / kLeastPerThread, 1, threads));
}

Blocking::Blocking(int64_t rows, int64_t depth, int64_t columns, int threads,
                   bool gathered, bool converted)
    : rows_(rows), columns_(columns), panel_width_(PanelWidth()) {
  const int64_t panels = CeilDiv(columns, panel_width_);
  // A few rows take as long as four, since they wait for the weights.
  threads_ = UsefulThreads(
      static_cast<double>(std::max<int64_t>(rows, 4)) * depth * columns,
      threads);
  // Whole tiles where there are plenty. Otherwise equal blocks matter more.
  row_unit_ = rows >= 16 * TileRows() * threads_ ? TileRows() : 1;
  const int64_t units = CeilDiv(rows, row_unit_);

  const int64_t most_rows =
      gathered ? std::clamp(kGatheredFloats / std::max<int64_t>(depth, 1),
                            kLeastRows, kMostRows)
               : kMostRows;
  row_blocks_ = CeilDiv(units, most_rows / row_unit_);
  column_blocks_ =
      CeilDiv(panels, (converted ? 3 : 1) * kMostColumns / panel_width_);

  // Split by rows, a thread finds its input where it made it. That outweighs
  // each thread's reading all the weights only if they are few.
  const bool keeps_rows = threads_ > 1 && rows >= 4 * TileRows() * threads_ &&
                          depth * columns <= kFewWeights;
  by_rows_ = keeps_rows || (rows >= columns && rows >= TileRows() * threads_);
  if (by_rows_) {
    row_blocks_ = EvenCount(row_blocks_, 1, threads_, units);
    return;
  }
  // Threads share out the columns, unless the panels are too few to go round
  // evenly.
  const auto uneven = [&](int64_t sharers) {
    return RoundUp(panels, sharers) * 8 > panels * 9;
  };
  int sharers = threads_;
  while (sharers > 1 &&
         (threads_ % sharers != 0 ||
          (uneven(sharers) && rows >= TileRows() * (threads_ / sharers + 1))))
    --sharers;
  row_blocks_ = EvenCount(row_blocks_, sharers, threads_, units);
  column_blocks_ = EvenCount(column_blocks_, 1, sharers, panels);
  // A thread gathers each block of rows once.
  if (gathered && row_blocks_ > 1)
    column_blocks_ = std::min<int64_t>(sharers, panels);
}

Blocking::Block Blocking::operator[](int64_t index) const {
  const int64_t row_block =
      by_rows_ ? index / column_blocks_ : index % row_blocks_;
  const int64_t column_block =
      by_rows_ ? index % column_blocks_ : index / row_blocks_;

  const auto part = [](int64_t size, int64_t unit, int64_t parts,
                       int64_t i) -> IndexRange {
    if (parts == 1) return {0, size};
    const IndexRange range = SplitSpread(CeilDiv(size, unit), parts, i);
    return {range.begin * unit, std::min(range.end * unit, size)};
  };
  return {part(rows_, row_unit_, row_blocks_, row_block),
          part(columns_, panel_width_, column_blocks_, column_block)};
}

int64_t Blocking::most_rows() const {
  return CeilDiv(CeilDiv(rows_, row_unit_), row_blocks_) * row_unit_;
}

}  // namespace ortolan::onednn
