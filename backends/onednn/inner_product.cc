#include "backends/onednn/inner_product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/inner_product.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Beside the sums, a pair takes two rows of weights, two inputs and two
// factors.
constexpr int kRows = (HWY_REGISTERS - 4) / kPanelVectors - 2;
// This many rows by this many pieces stay in the second-level cache.
constexpr int64_t kMostRows = 160;
constexpr int64_t kMostPieces = 4;
// Of one row's piece, once scaled. An odd number of cache lines.
constexpr int64_t kRowFloats = Pairing::kMostDepth + tile::kLineFloats;

// A row of the left-hand matrix.
struct Row {
  const float* values;
  // Of its results.
  int64_t offset;
  float scale = 1;
  float inverse_scale = 1;
  // Once scaled.
  float pair_sum = 0;
};

// Sets the row's scale and pair sum, if it suits the method.
HWY_INLINE bool Measure(const Panels& weights, Pairing pairing, Row& row) {
  const FloatTag d;
  Floats squares = Splat(0);
  Floats weighted = Splat(0);
  Floats largest = Splat(0);
  Floats products = Splat(0);
  for (int64_t k = 0; k < weights.depth; k += pairing.piece_depth) {
    const int64_t size = std::min(pairing.piece_depth, weights.depth - k);
    const float* values = row.values + k;
    const float* powers = weights.balance.row_powers + k;
    ForEachVector(size, [&](int64_t i, int64_t count) HWY_ATTR {
      const Floats value = LoadUpTo(values + i, count);
      const Floats square = value * value;
      squares += square;
      largest = hn::Max(largest, square);
      // An addition has half a multiply-add's latency.
      weighted += square * LoadUpTo(powers + i, count);
    });
    const int64_t pairs = Pairing::Pairs(size);
    ForEachVector(pairs, [&](int64_t i, int64_t count) HWY_ATTR {
      products = hn::MulAdd(LoadUpTo(values + i, count),
                            LoadUpTo(values + pairs + i, count), products);
    });
  }
  // Rounding errors follow the row's norm. The results must be of that size
  // too, even those that its largest element has no part in.
  constexpr float kMostExcess = 64;
  const float power = hn::ReduceSum(d, squares);
  if (!(power > 0x1p-80f && power < 0x1p80f) ||
      hn::ReduceSum(d, weighted) * kMostExcess < power ||
      !hn::AllTrue(d, largest < Splat(power * (1 - 1 / kMostExcess))))
    return false;
  // The power of two that brings the mean square nearest to the weights'.
  constexpr int kOne = 127;
  const float ratio =
      power * (0.5f / kBalancedMagnitude / kBalancedMagnitude / weights.depth);
  const int exponent = ((std::bit_cast<int32_t>(ratio) >> 23) - kOne) >> 1;
  row.scale = std::bit_cast<float>((kOne - exponent) << 23);
  row.inverse_scale = std::bit_cast<float>((kOne + exponent) << 23);
  row.pair_sum = hn::ReduceSum(d, hn::OddEven(hn::Neg(products), products)) *
                 row.scale * row.scale;
  return true;
}

// One piece of the depth by one panel, for some rows.
struct Tiles {
  // Its `a` has kRowFloats for each row, and its `c` is that of row 0.
  Strip strip;
  const Row* rows;
  int64_t pairs;
  // The panel's, or null if another piece subtracts the extra terms.
  const float* pair_sums;
  // The cache lines to fetch at each turn.
  int64_t lines;
};

// The tile uses every register. Its empty assembly statements keep the compiler
// from moving a sum, and from starting one step before the last is done.
HWY_INLINE void AddProduct(Floats x, Floats y, Floats& sum) {
  sum = hn::MulAdd(x, y, sum);
  asm volatile("" : "+v"(sum.raw) : "v"(x.raw), "v"(y.raw));
}

template <int Rows, int Vectors>
HWY_NOINLINE void MultiplyTiles(Tiles& tiles, int64_t count) {
  const FloatTag d;
  Strip& strip = tiles.strip;
  const int64_t pairs = tiles.pairs;
  const int64_t lines = tiles.lines;
  const float* upcoming = strip.upcoming;
  for (; count > 0; --count, strip.a += Rows * kRowFloats, tiles.rows += Rows) {
    const Row* rows = tiles.rows;
    const auto offset = [&](int r) { return rows[r].offset; };
    Floats sums[Rows][Vectors];
    const auto each_sum =
        [&](auto body) __attribute__((always_inline)) HWY_ATTR {
          Unrolled<Rows>([&](int r) HWY_ATTR {
            Unrolled<Vectors>([&](int v) HWY_ATTR { body(sums[r][v], r, v); });
          });
        };
    tile::PrefetchResults<Rows, Vectors>(strip, offset);
    each_sum([&](Floats& sum, int, int) HWY_ATTR { sum = Splat(0); });
    if (tiles.pair_sums != nullptr)
      each_sum([&](Floats& sum, int r, int v) HWY_ATTR {
        sum = Splat(-rows[r].pair_sum) -
              hn::LoadU(d, tiles.pair_sums + v * kFloatLanes);
      });

    const auto load = [&](const float* b, Floats(&weights)[Vectors]) HWY_ATTR {
      Unrolled<Vectors>([&](int v) HWY_ATTR {
        weights[v] = hn::LoadU(d, b + v * kFloatLanes);
      });
    };
    const auto single = [&](const float* a, const float* b) HWY_ATTR {
      Floats weights[Vectors];
      load(b, weights);
      Unrolled<Rows>([&](int r) HWY_ATTR {
        Floats value = Splat(a[r * kRowFloats]);
        asm volatile("" : "+v"(value.raw));
        Unrolled<Vectors>(
            [&](int v) HWY_ATTR { AddProduct(value, weights[v], sums[r][v]); });
      });
    };
    const auto pair = [&](const float* a, const float* b, bool odd) HWY_ATTR {
      Floats b1[Vectors];
      Floats b2[Vectors];
      load(b, b1);
      load(b + pairs * kPanelFloats, b2);
      Unrolled<Rows>([&](int r) HWY_ATTR {
        Floats a1 = Splat(a[r * kRowFloats]);
        Floats a2 = Splat(a[r * kRowFloats + pairs]);
        Unrolled<Vectors>([&](int v) HWY_ATTR {
          asm volatile("" : "+v"(a1.raw), "+v"(a2.raw));
          AddProduct(odd ? a1 - b2[v] : a1 + b2[v],
                     odd ? b1[v] - a2 : b1[v] + a2, sums[r][v]);
        });
      });
    };
    const float* a = strip.a;
    const float* b = strip.b;
#pragma nounroll
    for (int64_t left = pairs / 2; left > 0;
         --left, a += 2, b += 2 * kPanelFloats) {
#pragma nounroll
      for (int64_t i = 0; i < lines; ++i, upcoming += tile::kLineFloats)
        hwy::Prefetch(upcoming);
      Unrolled<2>([&](int i) HWY_ATTR {
        [[clang::always_inline]] pair(a + i, b + i * kPanelFloats, i == 1);
        [[clang::always_inline]] single(a + 2 * pairs + i,
                                        b + (2 * pairs + i) * kPanelFloats);
      });
    }
#pragma nounroll
    for (int64_t k = 3 * pairs; k < strip.depth; ++k) [[clang::always_inline]]
      single(strip.a + k, strip.b + k * kPanelFloats);

    each_sum([&](Floats& sum, int r, int)
                 HWY_ATTR { sum *= Splat(rows[r].inverse_scale); });
    tile::StoreTile(strip, offset, sums);
  }
  strip.upcoming = upcoming;
}

using TileFunction = void (*)(Tiles&, int64_t);

template <int Rows = kRows, int Vectors = kPanelVectors>
constexpr void ListTiles(auto& functions) {
  functions[Rows][Vectors] = MultiplyTiles<Rows, Vectors>;
  if constexpr (Vectors > 1) {
    ListTiles<Rows, Vectors - 1>(functions);
  } else if constexpr (Rows > 1) {
    ListTiles<Rows - 1>(functions);
  }
}

// Multiplies the next `count` rows, and moves past them.
void MultiplyRows(Tiles& tiles, int64_t count) {
  static constexpr auto kFunctions = [] {
    std::array<std::array<TileFunction, kPanelVectors + 1>, kRows + 1>
        functions = {};
    ListTiles(functions);
    return functions;
  }();
  if (count == 0) return;
  const int64_t vectors = CeilDiv(tiles.strip.columns, kFloatLanes);
  const tile::Heights heights(count, kRows);
  if (heights.taller > 0)
    kFunctions[heights.height + 1][vectors](tiles, heights.taller);
  kFunctions[heights.height][vectors](tiles, heights.tiles - heights.taller);
}

class Block {
 public:
  // At most kMostRows.
  Block(const Product& product, IndexRange rows)
      : product_(product), pairing_(product.b.depth), count_(rows.size()) {
    // The rows that suit the method come first.
    int64_t end = count_;
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      Row row = {product.a + i * product.a_stride, i * product.c_stride};
      rows_[Measure(product.b, pairing_, row) ? suited_++ : --end] = row;
    }
  }

  void Multiply(IndexRange columns) const {
    const Panels& weights = product_.b;
    const int64_t pieces = CeilDiv(weights.depth, pairing_.piece_depth);
    const int64_t span =
        CeilDiv(pieces, CeilDiv(pieces, kMostPieces)) * pairing_.piece_depth;
    float* scaled = ThreadFloats(kMostPieces * count_ * kRowFloats);
    const auto panel = [&](int64_t k, int64_t column) {
      return weights.data + column * weights.depth + k * kPanelFloats;
    };
    for (int64_t first = 0; first < weights.depth; first += span) {
      const int64_t end = std::min(first + span, weights.depth);
      for (int64_t column = columns.begin; column < columns.end;
           column += kPanelFloats) {
        const int64_t next = column + kPanelFloats;
        float* piece = scaled;
        for (int64_t k = first; k < end;
             k += pairing_.piece_depth, piece += count_ * kRowFloats) {
          const IndexRange depths = {k,
                                     std::min(k + pairing_.piece_depth, end)};
          if (column == columns.begin) Scale(depths, piece);
          Strip strip = StripOf(product_, 0, depths,
                                {column, std::min(next, columns.end)});
          strip.a = piece;
          strip.upcoming = depths.end < end      ? panel(depths.end, column)
                           : next < columns.end  ? panel(first, next)
                           : end < weights.depth ? panel(end, columns.begin)
                                                 : panel(0, next);
          MultiplyPiece(strip,
                        k == 0 ? weights.balance.pair_sums + column : nullptr);
        }
      }
    }
  }

 private:
  void Scale(IndexRange depths, float* to) const {
    for (int64_t r = 0; r < count_; ++r, to += kRowFloats) {
      const float* from = rows_[r].values + depths.begin;
      const Floats scale = Splat(rows_[r].scale);
      ForEachVector(depths.size(), [&](int64_t i, int64_t count) HWY_ATTR {
        hn::StoreU(LoadUpTo(from + i, count) * scale, FloatTag(), to + i);
      });
    }
  }

  void MultiplyPiece(const Strip& strip, const float* pair_sums) const {
    // A turn reads six rows of the panel.
    constexpr int kLinesRead = 6 * kPanelFloats / tile::kLineFloats;
    Tiles tiles = {strip, rows_, Pairing::Pairs(strip.depth), pair_sums,
                   CeilDiv(kLinesRead, CeilDiv(suited_, kRows) + !suited_)};
    MultiplyRows(tiles, suited_);
    tiles.pairs = 0;
    tiles.pair_sums = nullptr;
    MultiplyRows(tiles, count_ - suited_);
  }

  const Product& product_;
  Pairing pairing_;
  int64_t count_;
  int64_t suited_ = 0;
  Row rows_[kMostRows];
};

}  // namespace

void MultiplyBalancedBlockHere(const Product& product, IndexRange rows,
                               IndexRange columns) {
  for (int64_t row = rows.begin; row < rows.end; row += kMostRows)
    Block(product, {row, std::min(row + kMostRows, rows.end)})
        .Multiply(columns);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultiplyBalancedBlockHere);

void MultiplyBalancedBlock(const Product& product, IndexRange rows,
                           IndexRange columns) {
  HWY_DYNAMIC_DISPATCH(MultiplyBalancedBlockHere)(product, rows, columns);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
