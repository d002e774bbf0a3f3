// The register tiles of backends/onednn/strip.h, for any form of weights.
//
// An `Arithmetic` says how a row of a panel, of 32 bits per column, is used:
//
//   // How many 32-bit words of each left-hand row go with one row of the
//   panel. static constexpr int kWords;
//   // The operand for one of those words, and its product added to a sum.
//   static Floats Weights(Floats panel_row, int word);
//   static Floats MulAdd(Floats left, Floats weights, Floats sum);

#if defined(ORTOLAN_BACKENDS_ONEDNN_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_TILE_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_TILE_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_TILE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "backends/onednn/panel-inl.h"
#include "backends/onednn/strip.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE::tile {

inline constexpr int kRows = 6;
// Enough independent sums to hide a multiply-add's latency.
inline constexpr int kLeastSums = 8;
inline constexpr int64_t kLineFloats = 16;
inline constexpr int kUnroll = 4;

// Tiles of nearly equal height, since a very short one is slow.
struct Heights {
  Heights(int64_t rows, int most) : tiles(CeilDiv(rows, most)), height(most) {
    while (height * tiles > rows) --height;
    taller = rows - height * tiles;
  }

  int64_t tiles;
  int64_t height;
  // How many of the tiles have one row more.
  int64_t taller;
};

// In these, row r of the tile lies `offset(r)` floats from the strip's `c`.

template <int Rows, int Vectors>
HWY_INLINE void PrefetchResults(const Strip& strip, auto offset) {
  const auto fetch = [&](const float* from) HWY_ATTR {
    Unrolled<Rows>([&](int r) HWY_ATTR {
      Unrolled<CeilDiv(Vectors * kFloatLanes, kLineFloats)>(
          [&](int i)
              HWY_ATTR { hwy::Prefetch(from + offset(r) + i * kLineFloats); });
    });
  };
  [[clang::always_inline]] fetch(strip.c);
  if (strip.finish.residual != nullptr) [[clang::always_inline]]
    fetch(strip.finish.residual);
}

template <int Rows, int Vectors>
HWY_INLINE void StoreSums(const Strip& strip, auto offset,
                          Floats (&sums)[Rows][Vectors], int64_t last_count) {
  const auto each_sum = [&](auto body) HWY_ATTR {
    Unrolled<Rows>([&](int r) HWY_ATTR {
      const int64_t row = offset(r);
      Unrolled<Vectors>([&](int v) HWY_ATTR {
        [[clang::always_inline]] body(
            sums[r][v], row, v * kFloatLanes,
            v + 1 < Vectors ? kFloatLanes : last_count);
      });
    });
  };
  // Adds from a matrix if `rows` is 1, and from a single row if it is 0.
  const auto add = [&](const float* from, int rows) HWY_ATTR {
    [[clang::always_inline]] each_sum(
        [&](Floats& sum, int64_t row, int64_t lane, int64_t count)
            HWY_ATTR { sum += LoadUpTo(from + rows * row + lane, count); });
  };
  float* c = strip.c;
  const Finish& finish = strip.finish;
  if (strip.scales != nullptr) [[clang::always_inline]]
    each_sum([&](Floats& sum, int64_t, int64_t lane, int64_t) HWY_ATTR {
      sum *= hn::LoadU(FloatTag(), strip.scales + lane);
    });
  if (strip.bias != nullptr) [[clang::always_inline]]
    add(strip.bias, 0);
  if (strip.accumulate) [[clang::always_inline]]
    add(c, 1);
  if (finish.residual != nullptr) [[clang::always_inline]]
    add(finish.residual, 1);
  if (finish.clamps) [[clang::always_inline]]
    each_sum([&](Floats& sum, int64_t, int64_t, int64_t)
                 HWY_ATTR { sum = Clamp(sum, finish.low, finish.high); });
  [[clang::always_inline]] each_sum(
      [&](Floats& sum, int64_t row, int64_t lane, int64_t count)
          HWY_ATTR { StoreUpTo(sum, c + row + lane, count); });
}

template <int Rows, int Vectors>
HWY_INLINE void StoreTile(const Strip& strip, auto offset,
                          Floats (&sums)[Rows][Vectors]) {
  const int64_t last_count = strip.columns - (Vectors - 1) * kFloatLanes;
  if (last_count == kFloatLanes) {
    StoreSums(strip, offset, sums, kFloatLanes);
  } else {
    StoreSums(strip, offset, sums, last_count);
  }
}

// Computes `tiles` tiles, from `row` down. Returns where the prefetching got
// to.
template <typename Arithmetic, int Rows, int Vectors>
HWY_NOINLINE const float* MultiplyTiles(const Strip& strip, int64_t row,
                                        int64_t tiles, const float* upcoming,
                                        int64_t prefetch_step) {
  // A tile that is alone in its strip must fetch as much as it reads. The
  // shortest leave that to the processor.
  constexpr int kMostPrefetches =
      Rows <= 2 ? 0 : kUnroll * kPanelFloats / kLineFloats;
  constexpr int kLeastPrefetches = (kMostPrefetches + 3) / 4;
  const bool fetches_much = prefetch_step > kLeastPrefetches * kLineFloats;
  const FloatTag d;
  const int64_t a_stride = strip.a_stride;
  const int64_t panel_stride = strip.panel_stride;
  const int64_t c_stride = strip.c_stride;
  for (; tiles > 0; --tiles, row += Rows) {
    const auto offset = [&](int r) { return (row + r) * c_stride; };
    PrefetchResults<Rows, Vectors>(strip, offset);
    Floats sums[Rows][Vectors];
    Unrolled<Rows>([&](int r) HWY_ATTR {
      Unrolled<Vectors>([&](int v) HWY_ATTR { sums[r][v] = hn::Zero(d); });
    });
    const float* a = strip.a + row * a_stride;
    const float* b = strip.b;
    const auto step = [&](int k) HWY_ATTR {
      Unrolled<Arithmetic::kWords>([&](int word) HWY_ATTR {
        Floats weights[Vectors];
        Unrolled<Vectors>([&](int v) HWY_ATTR {
          weights[v] = Arithmetic::Weights(
              hn::LoadU(d, b + k * kPanelFloats +
                               v / kPanelVectors * panel_stride +
                               v % kPanelVectors * kFloatLanes),
              word);
        });
        Unrolled<Rows>([&](int r) HWY_ATTR {
          const Floats value =
              Splat(a[r * a_stride + k * Arithmetic::kWords + word]);
          Unrolled<Vectors>([&](int v) HWY_ATTR {
            sums[r][v] = Arithmetic::MulAdd(value, weights[v], sums[r][v]);
          });
        });
      });
    };
#pragma nounroll
    for (int64_t left = strip.depth / kUnroll; left > 0; --left,
                 a += kUnroll * Arithmetic::kWords, b += kUnroll * kPanelFloats,
                 upcoming += prefetch_step) {
      Unrolled<kLeastPrefetches>(
          [&](int i) HWY_ATTR { hwy::Prefetch(upcoming + i * kLineFloats); });
      if (fetches_much)
        Unrolled<kMostPrefetches - kLeastPrefetches>([&](int i) HWY_ATTR {
          hwy::Prefetch(upcoming + (kLeastPrefetches + i) * kLineFloats);
        });
      Unrolled<kUnroll>(step);
    }
#pragma nounroll
    for (int64_t left = strip.depth % kUnroll; left > 0;
         --left, a += Arithmetic::kWords, b += kPanelFloats)
        [[clang::always_inline]]
      step(0);
    StoreTile(strip, offset, sums);
  }
  return upcoming;
}

using TileFunction = const float* (*)(const Strip&, int64_t, int64_t,
                                      const float*, int64_t);

constexpr int MostVectors(int rows) {
  return std::max(kLeastSums / rows, kPanelVectors);
}

template <typename Arithmetic, int Rows = kRows,
          int Vectors = MostVectors(Rows), typename Table>
constexpr void ListTiles(Table& functions) {
  functions[Rows][Vectors] = MultiplyTiles<Arithmetic, Rows, Vectors>;
  if constexpr (Vectors > 1) {
    ListTiles<Arithmetic, Rows, Vectors - 1>(functions);
  } else if constexpr (Rows > 1) {
    ListTiles<Arithmetic, Rows - 1>(functions);
  }
}

template <typename Arithmetic>
void MultiplyStrip(const Strip& strip) {
  static constexpr auto kFunctions = [] {
    std::array<std::array<TileFunction, kLeastSums + 1>, kRows + 1> functions =
        {};
    ListTiles<Arithmetic>(functions);
    return functions;
  }();
  const auto [tiles, height, taller] = Heights(strip.rows, kRows);
  const int64_t vectors = CeilDiv(strip.columns, kFloatLanes);
  // In float, since an integer division would take as long as a small strip.
  const float turns =
      static_cast<float>(std::max<int64_t>(tiles * (strip.depth / kUnroll), 1));
  const auto prefetch_step = static_cast<int64_t>(
      static_cast<float>(strip.upcoming_floats) / turns + 0.99f);
  const float* upcoming = strip.upcoming_floats > 0 ? strip.upcoming : strip.b;
  if (taller > 0)
    upcoming = kFunctions[height + 1][vectors](strip, 0, taller, upcoming,
                                               prefetch_step);
  kFunctions[height][vectors](strip, taller * (height + 1), tiles - taller,
                              upcoming, prefetch_step);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_TILE_INL_H_
