#include "backends/onednn/quantized/integer_gemm.h"

#include <algorithm>
#include <cstring>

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

template <int kRows, bool kQuads>
HWY_NOINLINE void SumPlainTile(Tile& tile) {
  constexpr int kStepBytes = kPanelWidth * (kQuads ? 4 : 2);
  Ints sums[kRows][kVectors];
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
      HWY_UNROLL(kVectors)
      for (int v = 0; v < kVectors; ++v) {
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
    HWY_UNROLL(kVectors)
    for (int v = 0; v < kVectors; ++v)
      hn::Store(sums[row][v], kInts, out + row * kStripWidth + v * kLanes);
  }
}

template <int kRows>
HWY_NOINLINE void SumRunTile(Tile& tile) {
  constexpr int kStepBytes = 4 * kPanelWidth;
  int32_t* const sums = tile.sums;
  const uint8_t* rows[kRows];
  HWY_UNROLL(kRows)
  for (int row = 0; row < kRows; ++row) {
    rows[row] = tile.x + row * tile.x_stride;
    std::memcpy(sums + row * kStripWidth, tile.panel->corrections.data(),
                kStepBytes);
  }
  const int8_t* weights = tile.panel->steps;
  const uint32_t* offset = tile.panel->step_offsets.data();
  uintptr_t ahead = tile.ahead;
  for (const uint8_t length : tile.panel->run_lengths) {
    Shorts parts[kRows][kVectors];
    HWY_UNROLL(kRows)
    for (auto& row : parts) {
      HWY_UNROLL(kVectors)
      for (int v = 0; v < kVectors; ++v)
        row[v] =
            hn::BitCast(kShorts, hn::LoadU(kSigned, weights + 4 * kLanes * v));
    }
    weights += kStepBytes;
    const uint32_t* const end = offset + length;
    HWY_UNROLL(1)
    do {
      HWY_UNROLL(kRows)
      for (int row = 0; row < kRows; ++row) {
        const auto input =
            hn::BitCast(kUnsigned, BroadcastWord(rows[row] + *offset));
        HWY_UNROLL(kVectors)
        for (int v = 0; v < kVectors; ++v) {
          parts[row][v] = hn::Add(
              parts[row][v], hn::SatWidenMulPairwiseAdd(
                                 kShorts, input,
                                 hn::LoadU(kSigned, weights + 4 * kLanes * v)));
        }
      }
      weights += kStepBytes;
    } while (++offset != end);
    HWY_UNROLL(kRows)
    for (int row = 0; row < kRows; ++row) {
      HWY_UNROLL(kVectors)
      for (int v = 0; v < kVectors; ++v) {
        int32_t* sum = sums + row * kStripWidth + v * kLanes;
        hn::Store(hn::Add(hn::Load(kInts, sum),
                          hn::WidenMulPairwiseAdd(kInts, parts[row][v],
                                                  hn::Set(kShorts, 1))),
                  kInts, sum);
      }
    }
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));
    ahead += kStepBytes;
  }
  tile.ahead = ahead;
}

template <int kRows = kIntegerTileRows>
void SumTile(IntegerMethod method, int64_t rows, Tile& tile) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return SumTile<kRows - 1>(method, rows, tile);
  }
  if (method == IntegerMethod::kRuns) return SumRunTile<kRows>(tile);
  method == IntegerMethod::kQuads ? SumPlainTile<kRows, true>(tile)
                                  : SumPlainTile<kRows, false>(tile);
}

// `sums` starts at the first of `columns`.
HWY_INLINE void FinishRow(const SumEpilogue& epilogue, int32_t* sums,
                          int32_t row_sum, int64_t row, IndexRange columns) {
  const size_t count = columns.size();
  const int64_t first = row * epilogue.y_stride + columns.begin;
  const int32_t* offsets = epilogue.offsets + columns.begin;
  if (epilogue.row_factors != nullptr) {
    ForEachVector(count, [&](size_t i, size_t lanes) HWY_ATTR {
      hn::Store(
          hn::MulAdd(
              LoadSome(kInts, epilogue.row_factors + columns.begin + i, lanes),
              hn::Set(kInts, row_sum), hn::Load(kInts, sums + i)),
          kInts, sums + i);
    });
  }
  const auto total = [=](size_t i, size_t lanes) HWY_ATTR {
    return hn::Add(hn::Load(kInts, sums + i),
                   LoadSome(kInts, offsets + i, lanes));
  };
  if (epilogue.type == DataType::kInt32) {
    int32_t* y = reinterpret_cast<int32_t*>(epilogue.y) + first;
    return ForEachVector(count, [=](size_t i, size_t lanes) HWY_ATTR {
      hn::StoreN(total(i, lanes), kInts, y + i, lanes);
    });
  }
  const float* scales = epilogue.scales + columns.begin;
  const float* biases =
      epilogue.biases == nullptr ? nullptr : epilogue.biases + columns.begin;
  const auto scaled = [=](size_t i, size_t lanes) HWY_ATTR {
    const auto value = hn::Mul(hn::ConvertTo(kFloats, total(i, lanes)),
                               LoadSome(kFloats, scales + i, lanes));
    return biases == nullptr
               ? value
               : hn::Add(value, LoadSome(kFloats, biases + i, lanes));
  };
  if (epilogue.type == DataType::kFloat) {
    float* y = reinterpret_cast<float*>(epilogue.y) + first;
    return ForEachVector(count, [=](size_t i, size_t lanes) HWY_ATTR {
      hn::StoreN(scaled(i, lanes), kFloats, y + i, lanes);
    });
  }
  StoreQuantized(epilogue.format, count,
                 reinterpret_cast<uint8_t*>(epilogue.y) + first, scaled);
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
      hn::StoreU(LoadWidened(d, x + i, lanes, flip), d,
                 reinterpret_cast<int16_t*>(copy) + i);
    }
  });
}

int32_t SumRow(const uint8_t* x, int64_t depth, uint8_t flip) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < depth; ++i) sum += static_cast<uint8_t>(x[i] ^ flip);
  return static_cast<int32_t>(sum);
}

void MultiplyRows(const ByteRows& x, const IntegerWeights& weights,
                  IndexRange columns, const SumEpilogue& shared_epilogue,
                  std::byte* scratch) {
  // No store can change a local copy.
  const SumEpilogue epilogue = shared_epilogue;
  const int64_t rows = x.rows.size();
  const int64_t depth = weights.depth();
  int32_t* const sums = reinterpret_cast<int32_t*>(scratch);
  int32_t* const row_sums = sums + rows * kStripWidth;
  for (int64_t row = 0; row < rows; ++row) {
    row_sums[row] = epilogue.row_factors == nullptr
                        ? 0
                        : SumRow(x.data + row * x.stride, depth, x.flip);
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
  const int64_t tiles = CeilDiv(rows, kIntegerTileRows);
  for (int64_t first = columns.begin; first < columns.end;
       first += kStripWidth) {
    const IndexRange strip = {first,
                              std::min(first + kStripWidth, columns.end)};
    for (int64_t column = strip.begin; column < strip.end;
         column += kPanelWidth) {
      const int64_t panel = column / kPanelWidth;
      const int8_t* next =
          weights.panel(panel + (column + kPanelWidth < weights.columns()))
              .steps;
      Tile tile = {input,
                   stride,
                   depth,
                   &weights.panel(panel),
                   sums + (column - first),
                   reinterpret_cast<uintptr_t>(next)};
      // Tiles of nearly one height, since a very low one is slow.
      for (int64_t i = 0, height = rows / tiles, taller = rows % tiles;
           i < tiles; ++i) {
        const int64_t count = height + (i < taller);
        SumTile(weights.method(), count, tile);
        tile.x += count * stride;
        tile.sums += count * kStripWidth;
      }
    }
    for (int64_t row = 0; row < rows; ++row)
      FinishRow(epilogue, sums + row * kStripWidth, row_sums[row],
                x.rows.begin + row, strip);
  }
}

void MultiplyPixel(absl::Span<const uint8_t* const> taps, uint8_t flip,
                   const int32_t* weights, int64_t channels, int64_t row,
                   const SumEpilogue& epilogue, int32_t* sums) {
  // The inputs' upper halves are zero, so each pair of products is one product.
  const auto product = [=](size_t tap, size_t i, size_t lanes) HWY_ATTR {
    return hn::WidenMulPairwiseAdd(
        kInts,
        hn::BitCast(kShorts, LoadWidened(kInts, taps[tap] + i, lanes, flip)),
        hn::BitCast(kShorts,
                    LoadSome(kInts, weights + tap * channels + i, lanes)));
  };
  constexpr int kBlock = 4;
  int64_t first = 0;
  for (; first + kBlock * kLanes <= channels; first += kBlock * kLanes) {
    Ints block[kBlock];
    for (Ints& sum : block) sum = hn::Zero(kInts);
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      HWY_UNROLL(kBlock)
      for (int v = 0; v < kBlock; ++v)
        block[v] = hn::Add(block[v], product(tap, first + v * kLanes, kLanes));
    }
    for (int v = 0; v < kBlock; ++v)
      hn::Store(block[v], kInts, sums + first + v * kLanes);
  }
  ForEachVector(channels - first, [&](size_t i, size_t lanes) HWY_ATTR {
    Ints sum = hn::Zero(kInts);
    for (size_t tap = 0; tap < taps.size(); ++tap)
      sum = hn::Add(sum, product(tap, first + i, lanes));
    hn::Store(sum, kInts, sums + first + i);
  });
  FinishRow(epilogue, sums, 0, row, {0, channels});
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultiplyPixel);
HWY_EXPORT(MultiplyRows);
HWY_EXPORT(PanelColumns);
HWY_EXPORT(TargetMethod);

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

void MultiplyDepthwise(absl::Span<const uint8_t* const> taps, uint8_t flip,
                       const int32_t* weights, int64_t channels, int64_t row,
                       const SumEpilogue& epilogue, int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(MultiplyPixel)(taps, flip, weights, channels, row,
                                      epilogue, sums);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
