#include "backends/onednn/quantized/integer_gemm.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "backends/onednn/quantized/vnni_target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/quantized/integer_gemm.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h.
#include "backends/onednn/quantized/bytes-inl.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<int16_t> kShorts;
constexpr hn::ScalableTag<int8_t> kSigned;
constexpr hn::ScalableTag<uint8_t> kUnsigned;
using Ints = hn::Vec<decltype(kInts)>;
using Shorts = hn::Vec<decltype(kShorts)>;

constexpr int kLanes = hn::MaxLanes(kInts);
constexpr int kVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr int kPanelWidth = kVectors * kLanes;

int64_t PanelColumns() { return kPanelWidth; }

IntegerMethod TargetMethod() {
  return HWY_TARGET <= HWY_AVX3_DL ? IntegerMethod::kQuads
         : HWY_TARGET <= HWY_AVX2  ? IntegerMethod::kRuns
                                   : IntegerMethod::kPairs;
}

// One tile's operands. Its sums go to rows of kStripWidth.
struct Tile {
  const uint8_t* x;
  int64_t x_stride;
  int64_t depth;
  const IntegerPanel* panel;
  int32_t* sums;
  // Each tile fetches some more of the weights that follow its panel.
  uintptr_t ahead;
};

HWY_INLINE Ints BroadcastWord(const uint8_t* bytes) {
  // As a float, since that broadcast needs only a load port.
  float word;
  std::memcpy(&word, bytes, sizeof(word));
  return hn::BitCast(kInts, hn::Set(kFloats, word));
}

// Sums the first `kUsed` vectors of the panel.
template <int kRows, bool kQuads, int kUsed>
HWY_INLINE void SumPlainTile(Tile& tile) {
  constexpr int kStepBytes = kPanelWidth * (kQuads ? 4 : 2);
  Ints sums[kRows][kUsed];
  for (auto& row : sums) {
    for (Ints& sum : row) sum = hn::Zero(kInts);
  }
  const int8_t* weights = tile.panel->steps;
  const uint8_t* x = tile.x;
  const int64_t x_stride = tile.x_stride;
  uintptr_t ahead = tile.ahead;
  for (int64_t steps = CeilDiv(tile.depth, kQuads ? 4 : 2); steps > 0;
       --steps) {
    HWY_UNROLL(kRows)
    for (int row = 0; row < kRows; ++row) {
      const Ints input = BroadcastWord(x + row * x_stride);
      HWY_UNROLL(kUsed)
      for (int v = 0; v < kUsed; ++v) {
        if constexpr (kQuads) {
          sums[row][v] = hn::SumOfMulQuadAccumulate(
              kInts, hn::BitCast(kUnsigned, input),
              hn::LoadU(kSigned, weights + 4 * kLanes * v), sums[row][v]);
        } else {
          const Shorts wide =
              hn::PromoteTo(kShorts, hn::LoadU(hn::Half<decltype(kSigned)>(),
                                               weights + 2 * kLanes * v));
          sums[row][v] = hn::Add(sums[row][v],
                                 hn::WidenMulPairwiseAdd(
                                     kInts, hn::BitCast(kShorts, input), wide));
        }
      }
    }
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));
    ahead += kStepBytes / 4;
    weights += kStepBytes;
    x += 4;
  }
  tile.ahead = ahead;
  int32_t* const out = tile.sums;
  HWY_UNROLL(kRows)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(kUsed)
    for (int v = 0; v < kUsed; ++v)
      hn::Store(sums[row][v], kInts, out + row * kStripWidth + v * kLanes);
  }
}

template <int kRows>
HWY_INLINE void SumRunTile(Tile& tile) {
  constexpr int kStepBytes = 4 * kPanelWidth;
  const IntegerPanel& panel = *tile.panel;
  const int8_t* weights = panel.steps;
  const int8_t* run_starts = panel.starts;
  const uint32_t* offset = panel.step_offsets.data();
  const int32_t* corrections = panel.corrections.data();
  const absl::Span<const uint8_t> lengths = panel.run_lengths;
  uintptr_t ahead = tile.ahead;
  int32_t* sums = tile.sums;
  const uint8_t* rows[kRows];
  for (int row = 0; row < kRows; ++row)
    rows[row] = tile.x + row * tile.x_stride;

  const auto load = [&](int v) HWY_ATTR {
    return hn::LoadU(kSigned, weights + 4 * kLanes * v);
  };
  Shorts parts[kRows][kVectors];
  // Adds a step's products to `before(row, v)`.
  const auto step = [&](auto before) HWY_ATTR {
    HWY_UNROLL(kRows)
    for (int row = 0; row < kRows; ++row) {
      const auto input =
          hn::BitCast(kUnsigned, BroadcastWord(rows[row] + *offset));
      HWY_UNROLL(kVectors)
      for (int v = 0; v < kVectors; ++v)
        parts[row][v] = hn::Add(before(row, v), hn::SatWidenMulPairwiseAdd(
                                                    kShorts, input, load(v)));
    }
    weights += kStepBytes;
    ++offset;
  };
  // Adds the run's sums to those in rows of `stride` at `before`.
  const auto end_run = [&](const int32_t* before, int64_t stride) HWY_ATTR {
    HWY_UNROLL(kRows)
    for (int row = 0; row < kRows; ++row) {
      HWY_UNROLL(kVectors)
      for (int v = 0; v < kVectors; ++v) {
        const Ints part =
            hn::WidenMulPairwiseAdd(kInts, parts[row][v], hn::Set(kShorts, 1));
        hn::Store(
            hn::Add(hn::LoadU(kInts, before + row * stride + v * kLanes), part),
            kInts, sums + row * kStripWidth + v * kLanes);
      }
    }
  };
  for (const uint8_t& length : lengths) {
    const uint32_t* const end = offset + length;
    Shorts starts[kVectors];
    for (int v = 0; v < kVectors; ++v)
      starts[v] =
          hn::BitCast(kShorts, hn::LoadU(kSigned, run_starts + 4 * kLanes * v));
    [[clang::always_inline]] step([&](int, int v)
                                      HWY_ATTR { return starts[v]; });
    HWY_UNROLL(1)
    while (offset != end) [[clang::always_inline]]
      step([&](int row, int v) HWY_ATTR { return parts[row][v]; });
    run_starts += kStepBytes;
    // Keeps the compiler from holding the sums in registers that it must spill.
    hwy::PreventElision(sums);
    if (&length == lengths.data()) {
      [[clang::always_inline]] end_run(corrections, 0);
    } else {
      [[clang::always_inline]] end_run(sums, kStripWidth);
    }
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));
    ahead += kStepBytes;
  }
  tile.ahead = ahead;
}

// One row waits for its weights rather than for its arithmetic, so it widens
// each step's products and ignores the runs.
HWY_INLINE void SumRunRow(const Tile& tile) {
  constexpr int kStepBytes = 4 * kPanelWidth;
  constexpr int kBytesAhead = 1024;
  Ints sums[kVectors];
  for (Ints& sum : sums) sum = hn::Zero(kInts);
  const int8_t* weights = tile.panel->steps;
  HWY_UNROLL(4)
  for (const uint32_t offset : tile.panel->step_offsets) {
    const auto input = hn::BitCast(kUnsigned, BroadcastWord(tile.x + offset));
    hwy::Prefetch(reinterpret_cast<const char*>(
        reinterpret_cast<uintptr_t>(weights) + kBytesAhead));
    HWY_UNROLL(kVectors)
    for (int v = 0; v < kVectors; ++v) {
      const Shorts pairs = hn::SatWidenMulPairwiseAdd(
          kShorts, input, hn::LoadU(kSigned, weights + 4 * kLanes * v));
      sums[v] = hn::Add(
          sums[v], hn::WidenMulPairwiseAdd(kInts, pairs, hn::Set(kShorts, 1)));
    }
    weights += kStepBytes;
  }
  for (int v = 0; v < kVectors; ++v)
    hn::Store(sums[v], kInts, tile.sums + v * kLanes);
}

// Sums `count` tiles, one below the other, and moves past them.
template <int kRows, IntegerMethod kMethod, int kUsed = kVectors>
HWY_NOINLINE void SumTiles(int64_t count, Tile& position) {
  Tile tile = position;
  for (; count > 0; --count, tile.x += kRows * tile.x_stride,
                    tile.sums += kRows * kStripWidth) {
    if constexpr (kMethod == IntegerMethod::kRuns && kRows == 1) {
      SumRunRow(tile);
    } else if constexpr (kMethod == IntegerMethod::kRuns) {
      SumRunTile<kRows>(tile);
    } else {
      SumPlainTile<kRows, kMethod == IntegerMethod::kQuads, kUsed>(tile);
    }
  }
  position = tile;
}

using TileFunction = void (*)(int64_t count, Tile& position);

template <int kRows = kIntegerTileRows>
TileFunction ChooseTiles(IntegerMethod method, int64_t rows, int64_t columns) {
  using enum IntegerMethod;
  if constexpr (kRows > 1) {
    if (rows < kRows) return ChooseTiles<kRows - 1>(method, rows, columns);
  }
  if constexpr (HWY_TARGET <= HWY_AVX3_DL) {
    if (method == kQuads && columns <= 3 * kLanes)
      return columns <= kLanes       ? SumTiles<kRows, kQuads, 1>
             : columns <= 2 * kLanes ? SumTiles<kRows, kQuads, 2>
                                     : SumTiles<kRows, kQuads, 3>;
  }
  return method == kRuns    ? SumTiles<kRows, kRuns>
         : method == kQuads ? SumTiles<kRows, kQuads>
                            : SumTiles<kRows, kPairs>;
}

// A block of sums, whose rows are aligned and padded to whole vectors.
struct SumBlock {
  int32_t* sums;
  int64_t stride;
  IndexRange rows;
  IndexRange columns;
};

// `count` is the number of columns, as a constant if that is known.
template <bool kBias, typename Count>
HWY_INLINE void FinishRows(const SumEpilogue epilogue, const SumBlock block,
                           const Count count) {
  const int64_t column = block.columns.begin;
  const int32_t* sums = block.sums;
  const auto total = [&](size_t i, size_t lanes) HWY_ATTR {
    return hn::Add(hn::Load(kInts, sums + i),
                   LoadSome(kInts, epilogue.offsets + column + i, lanes));
  };
  const auto scaled = [&](size_t i, size_t lanes) __attribute__((
                          always_inline)) HWY_ATTR {
    const auto value =
        hn::Mul(hn::ConvertTo(kFloats, total(i, lanes)),
                LoadSome(kFloats, epilogue.scales + column + i, lanes));
    return kBias ? hn::Add(value, LoadSome(kFloats,
                                           epilogue.biases + column + i, lanes))
                 : value;
  };
  const auto for_each_row =
      [&](auto* y, auto body) __attribute__((always_inline)) HWY_ATTR {
        for (int64_t row = block.rows.begin; row < block.rows.end;
             ++row, sums += block.stride) {
          [[clang::always_inline]] body(y + row * epilogue.y_stride + column);
        }
      };
  if (epilogue.type == DataType::kInt32) {
    for_each_row(reinterpret_cast<int32_t*>(epilogue.y),
                 [&](int32_t* y) HWY_ATTR {
                   ForEachVector(count, [&](size_t i, size_t lanes) HWY_ATTR {
                     StoreUpTo(hn::BitCast(kFloats, total(i, lanes)),
                               reinterpret_cast<float*>(y + i), lanes);
                   });
                 });
  } else if (epilogue.type == DataType::kFloat) {
    for_each_row(reinterpret_cast<float*>(epilogue.y), [&](float* y) HWY_ATTR {
      ForEachVector(count, [&](size_t i, size_t lanes) HWY_ATTR {
        StoreUpTo(scaled(i, lanes), y + i, lanes);
      });
    });
  } else {
    for_each_row(reinterpret_cast<uint8_t*>(epilogue.y),
                 [&](uint8_t* y) HWY_ATTR {
                   StoreQuantized(epilogue.format, count, y, scaled);
                 });
  }
}

HWY_NOINLINE HWY_FLATTEN void FinishBlock(const SumEpilogue& epilogue,
                                          const SumBlock& block) {
  const auto finish = [&](auto count) HWY_ATTR {
    epilogue.biases != nullptr ? FinishRows<true>(epilogue, block, count)
                               : FinishRows<false>(epilogue, block, count);
  };
  block.columns.size() == kStripWidth
      ? finish(std::integral_constant<int64_t, kStripWidth>())
      : finish(block.columns.size());
}

// Accounts for the weights' zero points.
void AddRowTerms(const int32_t* row_factors, const int32_t* row_sums,
                 const SumBlock block) {
  for (int64_t row = 0; row < block.rows.size(); ++row) {
    int32_t* sums = block.sums + row * block.stride;
    const Ints row_sum = hn::Set(kInts, row_sums[row]);
    ForEachVector(block.columns.size(), [&](size_t i, size_t lanes) HWY_ATTR {
      hn::Store(
          hn::MulAdd(
              LoadSome(kInts, row_factors + block.columns.begin + i, lanes),
              row_sum, hn::Load(kInts, sums + i)),
          kInts, sums + i);
    });
  }
}

// Copies a row as unsigned values of D's width, padded to whole vectors. The
// padding meets only zero weights.
template <class D>
void CopyRow(D d, const uint8_t* x, int64_t depth, uint8_t flip,
             uint8_t* copy) {
  ForEachVectorOf(d, depth, [=](size_t i, size_t lanes) HWY_ATTR {
    if constexpr (sizeof(hn::TFromD<D>) == 1) {
      hn::StoreU(hn::Xor(LoadSome(d, x + i, lanes), hn::Set(d, flip)), d,
                 copy + i);
    } else {
      hn::StoreU(hn::Xor(LoadWidened(d, x + i, lanes), hn::Set(d, flip)), d,
                 reinterpret_cast<int16_t*>(copy) + i);
    }
  });
}

int32_t SumBytes(const uint8_t* x, int64_t depth, uint8_t flip) {
  uint32_t sum = 0;
  const hn::ScalableTag<uint64_t> d64;
  auto sums = hn::Zero(d64);
  int64_t i = 0;
  for (; i + 4 * kLanes <= depth; i += 4 * kLanes)
    sums = hn::Add(sums, hn::SumsOf8(hn::Xor(hn::LoadU(kUnsigned, x + i),
                                             hn::Set(kUnsigned, flip))));
  for (; i < depth; ++i) sum += static_cast<uint8_t>(x[i] ^ flip);
  return static_cast<int32_t>(sum + hn::ReduceSum(d64, sums));
}

void MultiplyRows(const ByteRows& x, const IntegerWeights& weights,
                  IndexRange columns, const SumEpilogue& epilogue,
                  std::byte* scratch) {
  const int64_t rows = x.rows.size();
  const int64_t depth = weights.depth();
  int32_t* const sums = reinterpret_cast<int32_t*>(scratch);
  int32_t* const row_sums = sums + rows * kStripWidth;
  for (int64_t row = 0; row < rows; ++row) {
    row_sums[row] = epilogue.row_factors == nullptr
                        ? 0
                        : SumBytes(x.data + row * x.stride, depth, x.flip);
  }
  const bool widen = weights.method() == IntegerMethod::kPairs;
  const uint8_t* input = x.data;
  int64_t stride = x.stride;
  if (widen || x.flip != 0 || depth % 4 != 0) {
    uint8_t* copy = reinterpret_cast<uint8_t*>(row_sums + RoundUp(rows, 16));
    input = copy;
    stride = RoundUp(widen ? 2 * depth : depth, 64);
    for (int64_t row = 0; row < rows; ++row, copy += stride) {
      widen ? CopyRow(kShorts, x.data + row * x.stride, depth, x.flip, copy)
            : CopyRow(kUnsigned, x.data + row * x.stride, depth, x.flip, copy);
    }
  }
  // Tiles of nearly one height, since a very low one is slow.
  const int64_t tiles = CeilDiv(rows, kIntegerTileRows);
  const int64_t tall_tiles = rows % tiles;
  const int64_t height = rows / tiles;
  for (int64_t first = columns.begin; first < columns.end;
       first += kStripWidth) {
    const IndexRange strip = {first,
                              std::min(first + kStripWidth, columns.end)};
    for (int64_t column = strip.begin; column < strip.end;
         column += kPanelWidth) {
      const int64_t panel = column / kPanelWidth;
      const IntegerPanel& next =
          weights.panel(panel + (column + kPanelWidth < weights.columns()));
      Tile tile = {input,
                   stride,
                   depth,
                   &weights.panel(panel),
                   sums + (column - first),
                   reinterpret_cast<uintptr_t>(
                       next.starts != nullptr ? next.starts : next.steps)};
      const int64_t width = strip.end - column;
      if (tall_tiles > 0)
        ChooseTiles(weights.method(), height + 1, width)(tall_tiles, tile);
      ChooseTiles(weights.method(), height, width)(tiles - tall_tiles, tile);
    }
    const SumBlock block = {sums, kStripWidth, x.rows, strip};
    if (epilogue.row_factors != nullptr)
      AddRowTerms(epilogue.row_factors, row_sums, block);
    FinishBlock(epilogue, block);
  }
}

// x86 interleaves each block of 128 bits apart, so of every eight channels the
// first four go to one vector and the others to the next.
int64_t PlaceOfChannel(int64_t channel) {
  const int64_t within = channel % (2 * kLanes);
  return channel - within + within / 4 % 2 * kLanes + within / 8 * 4 +
         within % 4;
}

// Sums `kCount` pairs of vectors of one pixel's channels, the last pair of
// `lanes`.
template <typename Byte, int kCount>
HWY_INLINE void SumChannels(const DepthwiseRun& run, int64_t source,
                            int64_t channel, size_t lanes, int32_t* sums) {
  const int32_t* weights = run.weights + channel;
  const int64_t stride = RoundUp(run.channels, kStripWidth);
  Ints totals[2 * kCount];
  Unrolled<2 * kCount>([&](int v) HWY_ATTR {
    totals[v] = hn::LoadU(kInts, weights + v * kLanes);
  });
  for (size_t tap = 0; tap < run.taps.size(); tap += 2) {
    weights += stride;
    Unrolled<kCount>([&](int pair) HWY_ATTR {
      const auto load = [&](const uint8_t* pixel) HWY_ATTR {
        return LoadWidened(kShorts,
                           reinterpret_cast<const Byte*>(pixel) + source +
                               channel + pair * 2 * kLanes,
                           pair + 1 < kCount ? 2 * kLanes : lanes);
      };
      const auto add = [&](int v, Shorts x) HWY_ATTR {
        totals[v] += hn::WidenMulPairwiseAdd(
            kInts, x,
            hn::BitCast(kShorts, hn::LoadU(kInts, weights + v * kLanes)));
      };
      Shorts a, b;
      [[clang::always_inline]] a = load(run.taps[tap]);
      [[clang::always_inline]] b = load(run.taps[tap + 1]);
      add(2 * pair, hn::InterleaveLower(kShorts, a, b));
      add(2 * pair + 1, hn::InterleaveUpper(kShorts, a, b));
    });
  }
  Unrolled<2 * kCount>([&](int v) HWY_ATTR {
    HWY_ALIGN int32_t places[kLanes];
    Unrolled<kLanes>([&](int i) {
      places[i] = static_cast<int32_t>(PlaceOfChannel(v % 2 * kLanes + i));
    });
    hn::Store(hn::TwoTablesLookupLanes(kInts, totals[v & ~1], totals[v | 1],
                                       hn::SetTableIndices(kInts, places)),
              kInts, sums + channel + v * kLanes);
  });
}

template <typename Byte>
void SumPixels(const DepthwiseRun run, int32_t* sums, int64_t stride) {
  constexpr int64_t kPair = 2 * kLanes;
  for (int64_t pixel = 0; pixel < run.pixels.size(); ++pixel, sums += stride) {
    const int64_t source = pixel * run.step;
    int64_t channel = 0;
    for (; channel + 4 * kPair <= run.channels; channel += 4 * kPair)
      SumChannels<Byte, 4>(run, source, channel, kPair, sums);
    for (; channel + 2 * kPair <= run.channels; channel += 2 * kPair)
      SumChannels<Byte, 2>(run, source, channel, kPair, sums);
    for (; channel + kPair <= run.channels; channel += kPair)
      SumChannels<Byte, 1>(run, source, channel, kPair, sums);
    if (channel < run.channels)
      SumChannels<Byte, 1>(run, source, channel, run.channels - channel, sums);
  }
}

void MultiplyPixels(const DepthwiseRun& run, const SumEpilogue& epilogue,
                    int32_t* sums) {
  const int64_t stride = RoundUp(run.channels, 2 * kLanes);
  (run.type == DataType::kInt8 ? SumPixels<int8_t>
                               : SumPixels<uint8_t>)(run, sums, stride);
  FinishBlock(epilogue, {sums, stride, run.pixels, {0, run.channels}});
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultiplyPixels);
HWY_EXPORT(MultiplyRows);
HWY_EXPORT(PanelColumns);
HWY_EXPORT(PlaceOfChannel);
HWY_EXPORT(TargetMethod);

int64_t DepthwisePlace(int64_t channel) {
  return HWY_DYNAMIC_DISPATCH(PlaceOfChannel)(channel);
}

int64_t IntegerPanelWidth() { return HWY_DYNAMIC_DISPATCH(PanelColumns)(); }

IntegerMethod BestIntegerMethod() {
  return HWY_DYNAMIC_DISPATCH(TargetMethod)();
}

size_t IntegerScratchBytes(int64_t rows, int64_t depth) {
  return (rows * kStripWidth + RoundUp(rows, 16)) * sizeof(int32_t) +
         rows * RoundUp(2 * depth, 64);
}

void MultiplyIntegers(const ByteRows& x, const IntegerWeights& weights,
                      IndexRange columns, const SumEpilogue& epilogue,
                      std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(MultiplyRows)(x, weights, columns, epilogue, scratch);
}

void MultiplyDepthwise(const DepthwiseRun& run, const SumEpilogue& epilogue,
                       int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(MultiplyPixels)(run, epilogue, sums);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
