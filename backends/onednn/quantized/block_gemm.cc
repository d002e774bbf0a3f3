#include "backends/onednn/quantized/block_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "backends/onednn/quantized/vnni_target.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/quantized/block_gemm.cc"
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
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr hn::ScalableTag<int16_t> kShorts;
using Words = hn::Vec<decltype(kWords)>;

constexpr int kLanes = hn::MaxLanes(kFloats);
constexpr int kVectors = 2;
constexpr int kPanelWidth = kVectors * kLanes;

int64_t BlockPanelColumns() { return kPanelWidth; }

// Reads a panel's stream.
class PanelReader {
 public:
  HWY_INLINE PanelReader(const BlockWeights& weights, int64_t column)
      : weights_(weights),
        next_(weights.words + column * weights.panel_length()),
        zero_index_(column * weights.blocks - kPanelWidth) {}

  HWY_INLINE void StartBlock() {
    scales_ = next_;
    next_ += kPanelWidth;
    zero_index_ += kPanelWidth;
  }
  HWY_INLINE Floats Scale(int v) const {
    return hn::BitCast(kFloats, hn::Load(kWords, scales_ + v * kLanes));
  }
  HWY_INLINE Floats Zero(int v) const {
    if (weights_.byte_zeros != nullptr)
      return hn::ConvertTo(
          kFloats,
          LoadWidened(kInts, weights_.byte_zeros + zero_index_ + v * kLanes,
                      kLanes));
    if (weights_.float_zeros != nullptr)
      return hn::Load(kFloats, weights_.float_zeros + zero_index_ + v * kLanes);
    return hn::Set(kFloats, weights_.default_zero);
  }
  HWY_INLINE Words Step(int v) const {
    return hn::Load(kWords, next_ + v * kLanes);
  }
  HWY_INLINE void NextStep() {
    // The processor's own prefetching stops at each page.
    constexpr uintptr_t kBytesAhead = 2048;
    for (size_t line = 0; line < kPanelWidth * sizeof(uint32_t); line += 64) {
      hwy::Prefetch(reinterpret_cast<const char*>(
          reinterpret_cast<uintptr_t>(next_) + kBytesAhead + line));
    }
    next_ += kPanelWidth;
  }

 private:
  const BlockWeights& weights_;
  const uint32_t* next_;
  const uint32_t* scales_ = nullptr;
  int64_t zero_index_;
};

// Which of a word's weights starts at this bit.
constexpr int WeightAt(int bit) { return bit / 8 + bit % 8; }

HWY_INLINE Floats Masked(Words words, uint32_t mask) {
  return hn::ConvertTo(
      kFloats, hn::BitCast(kInts, hn::And(words, hn::Set(kWords, mask))));
}

HWY_INLINE void StoreRow(const Floats (&totals)[kVectors],
                         const BlockWeights& weights, const float* bias,
                         int64_t row, int64_t column, float* y) {
  HWY_UNROLL(kVectors)
  for (int v = 0; v < kVectors; ++v, column += kLanes) {
    if (column >= weights.columns) break;
    const size_t lanes = std::min<int64_t>(kLanes, weights.columns - column);
    StoreUpTo(bias == nullptr
                  ? totals[v]
                  : hn::Add(totals[v], LoadSome(kFloats, bias + column, lanes)),
              y + row * weights.columns + column, lanes);
  }
}

// Weights are masked where they lie in each half of a word, which saves
// shifting them. The input has been scaled down to match.
template <int kBits>
HWY_NOINLINE void MultiplyFloatRow(const BlockInput& input,
                                   const BlockWeights& weights,
                                   const float* bias, int64_t row,
                                   int64_t column, float* y) {
  constexpr int kChains = 3;
  constexpr uint32_t kMask = (1 << kBits) - 1;
  const float* a = reinterpret_cast<const float*>(input.values) +
                   row * weights.padded_depth();
  const float* a_sum = input.sums + row * input.chunks;
  PanelReader panel(weights, column);
  Floats totals[kVectors] = {hn::Zero(kFloats), hn::Zero(kFloats)};
  for (int64_t block = 0; block < weights.blocks; ++block) {
    panel.StartBlock();
    Floats sums[kVectors][kChains];
    for (auto& vector : sums) {
      for (Floats& sum : vector) sum = hn::Zero(kFloats);
    }
    HWY_UNROLL(1)
    for (int64_t step = weights.block_words(); step > 0;
         --step, a += 32 / kBits, panel.NextStep()) {
      HWY_UNROLL(8)
      for (int bit = 0; bit < 32; bit += kBits) {
        const Floats factor = hn::Set(kFloats, a[WeightAt(bit)]);
        HWY_UNROLL(kVectors)
        for (int v = 0; v < kVectors; ++v) {
          const Words half =
              bit < 16 ? panel.Step(v) : hn::ShiftRight<16>(panel.Step(v));
          Floats& sum = sums[v][bit / kBits % kChains];
          sum = hn::MulAdd(Masked(half, kMask << bit % 16), factor, sum);
        }
      }
    }
    const Floats block_sum = hn::Set(kFloats, *a_sum++);
    HWY_UNROLL(kVectors)
    for (int v = 0; v < kVectors; ++v) {
      const Floats sum = hn::Add(hn::Add(sums[v][0], sums[v][1]), sums[v][2]);
      totals[v] = hn::MulAdd(hn::NegMulAdd(panel.Zero(v), block_sum, sum),
                             panel.Scale(v), totals[v]);
    }
  }
  StoreRow(totals, weights, bias, row, column, y);
}

// Sums of unsigned weights times signed bytes, over at most 32 of them.
// Four-bit weights cannot overflow 16 bits there.
template <int kBits>
class ChunkSum {
 public:
  HWY_INLINE void Add(Words weights, const std::byte* a) {
    float word;
    std::memcpy(&word, a, sizeof(word));
    const auto left = hn::BitCast(hn::ScalableTag<uint8_t>(), weights);
    const auto right =
        hn::BitCast(hn::ScalableTag<int8_t>(), hn::Set(kFloats, word));
    if constexpr (kNarrow) {
      sum_ = hn::Add(sum_, hn::SatWidenMulPairwiseAdd(kShorts, left, right));
    } else {
      sum_ = hn::SumOfMulQuadAccumulate(kInts, left, right, sum_);
    }
  }
  HWY_INLINE Floats Total() const {
    if constexpr (kNarrow) {
      return hn::ConvertTo(
          kFloats, hn::WidenMulPairwiseAdd(kInts, sum_, hn::Set(kShorts, 1)));
    } else {
      return hn::ConvertTo(kFloats, sum_);
    }
  }
  HWY_INLINE ChunkSum() : sum_(hn::Zero(Tag())) {}

 private:
  static constexpr bool kNarrow = kBits == 4 && HWY_TARGET > HWY_AVX3_DL;
  using Tag = hn::ScalableTag<hwy::If<kNarrow, int16_t, int32_t>>;
  hn::Vec<Tag> sum_;
};

// Unpacks some vectors of one chunk's weights into registers, and multiplies
// them by that chunk of each row. `first` counts chunks in the input.
template <int kBits, int kQuads, int kHeld>
HWY_INLINE void AddChunk(const BlockInput& input, int64_t first, int64_t rows,
                         const PanelReader& panel, int first_vector,
                         Floats (*totals)[kVectors]) {
  Words quads[kHeld][kQuads];
  Floats zeros[kHeld];
  Floats scales[kHeld];
  Unrolled<kHeld>([&](int v) HWY_ATTR {
    zeros[v] = panel.Zero(first_vector + v);
    scales[v] = panel.Scale(first_vector + v);
    Unrolled<kQuads>([&](int i) HWY_ATTR {
      const Words words =
          panel.Step(i * kBits / 8 * kVectors + first_vector + v);
      quads[v][i] = kBits == 8
                        ? words
                        : hn::And(i % 2 == 0 ? words : hn::ShiftRight<4>(words),
                                  hn::Set(kWords, 0x0F0F0F0F));
    });
  });
  const std::byte* a = input.values + first * 4 * kQuads;
  const float* a_sums = input.sums + first;
  const float* a_scales = input.scales + first;
  const auto multiply = [&](int64_t row, int v) HWY_ATTR {
    ChunkSum<kBits> sum;
    Unrolled<kQuads>([&](int i) HWY_ATTR {
      sum.Add(quads[v][i], a + 4 * (row * kQuads + i));
    });
    return sum;
  };
  const auto finish = [&](int64_t row, int v, Floats sum) HWY_ATTR {
    Floats& total = totals[row][first_vector + v];
    total = hn::MulAdd(hn::NegMulAdd(zeros[v], Splat(a_sums[row]), sum),
                       scales[v] * Splat(a_scales[row]), total);
  };
  // Each row is finished during the next, or its long chain of dependent
  // instructions would fill the processor's queues.
  ChunkSum<kBits> sums[kHeld];
  Unrolled<kHeld>([&](int v) HWY_ATTR {
    [[clang::always_inline]] sums[v] = multiply(0, v);
  });
  HWY_UNROLL(1)
  for (int64_t row = 1; row < rows; ++row) {
    Unrolled<kHeld>([&](int v) HWY_ATTR {
      const Floats previous = sums[v].Total();
      [[clang::always_inline]] sums[v] = multiply(row, v);
      [[clang::always_inline]] finish(row - 1, v, previous);
    });
  }
  Unrolled<kHeld>([&](int v) HWY_ATTR {
    [[clang::always_inline]] finish(rows - 1, v, sums[v].Total());
  });
}

// The most rows that MultiplyInt8Rows takes.
constexpr int64_t kMostRows = 64;

// A lone row keeps its totals in registers.
template <int kBits, int kQuads, bool kLone>
HWY_NOINLINE void MultiplyInt8Rows(const BlockInput& shared,
                                   const BlockWeights& weights,
                                   const float* bias, IndexRange rows,
                                   int64_t column, float* y) {
  constexpr int kHeld = HWY_REGISTERS >= 32 ? kVectors : 1;
  const BlockInput input = shared;
  const int64_t count = kLone ? 1 : rows.size();
  const int64_t block_chunks = weights.block_size / (4 * kQuads);
  PanelReader panel(weights, column);
  Floats totals[kLone ? 1 : kMostRows][kVectors];
  for (int64_t row = 0; row < count; ++row) {
    for (Floats& total : totals[row]) total = hn::Zero(kFloats);
  }
  for (int64_t chunk = 0, left_in_block = 0; chunk < input.chunks;
       ++chunk, --left_in_block) {
    if (left_in_block == 0) {
      panel.StartBlock();
      left_in_block = block_chunks;
    }
    Unrolled<kVectors / kHeld>([&](int part) HWY_ATTR {
      AddChunk<kBits, kQuads, kHeld>(input, chunk * input.rows + rows.begin,
                                     count, panel, part * kHeld, totals);
    });
    Unrolled<kQuads * kBits / 8>([&](int) HWY_ATTR { panel.NextStep(); });
  }
  for (int64_t row = 0; row < count; ++row)
    StoreRow(totals[row], weights, bias, rows.begin + row, column, y);
}

template <int kBits>
void MultiplyPanels(const BlockInput& input, const BlockWeights& weights,
                    const float* bias, IndexRange rows, IndexRange columns,
                    float* y) {
  const bool lone = rows.size() == 1;
  const auto multiply_int8 = input.chunk_size == 16
                                 ? (lone ? MultiplyInt8Rows<kBits, 4, true>
                                         : MultiplyInt8Rows<kBits, 4, false>)
                                 : (lone ? MultiplyInt8Rows<kBits, 8, true>
                                         : MultiplyInt8Rows<kBits, 8, false>);
  for (int64_t column = columns.begin; column < columns.end;
       column += kPanelWidth) {
    for (int64_t row = rows.begin; row < rows.end;
         row += input.as_int8 ? kMostRows : 1) {
      input.as_int8
          ? multiply_int8(input, weights, bias,
                          {row, std::min(row + kMostRows, rows.end)}, column, y)
          : MultiplyFloatRow<kBits>(input, weights, bias, row, column, y);
    }
  }
}

void MultiplyBlockPanels(const BlockInput& input, const BlockWeights& weights,
                         const float* bias, IndexRange rows, IndexRange columns,
                         float* y) {
  (weights.bits == 4 ? MultiplyPanels<4> : MultiplyPanels<8>)(input, weights,
                                                              bias, rows,
                                                              columns, y);
}

template <int kBits>
void Dequantize(const BlockWeights& weights, IndexRange columns,
                int64_t panel_width, float* panels) {
  const int64_t depth = weights.depth;
  for (int64_t column = 0; column < columns.size(); column += kLanes) {
    const int v = column % kPanelWidth / kLanes;
    PanelReader panel(weights, columns.begin + column - v * kLanes);
    float* out = panels + column / panel_width * depth * panel_width +
                 column % panel_width;
    for (int64_t k = 0; k < depth;) {
      panel.StartBlock();
      const Floats zero = panel.Zero(v);
      const Floats scale = panel.Scale(v);
      for (int64_t step = weights.block_words(); step > 0;
           --step, k += 32 / kBits, panel.NextStep()) {
        const Words words = panel.Step(v);
        HWY_UNROLL(8)
        for (int bit = 0; bit < 32; bit += kBits) {
          const Floats weight = hn::Mul(
              hn::Sub(Masked(hn::ShiftRightSame(words, bit), (1 << kBits) - 1),
                      zero),
              scale);
          if (k + WeightAt(bit) < depth)
            hn::Store(weight, kFloats, out + (k + WeightAt(bit)) * panel_width);
        }
      }
    }
  }
}

void DequantizeBlockPanels(const BlockWeights& weights, IndexRange columns,
                           int64_t panel_width, float* panels) {
  (weights.bits == 4 ? Dequantize<4> : Dequantize<8>)(weights, columns,
                                                      panel_width, panels);
}

// By position in a block, undoes the place of a weight in its half of a word.
constexpr std::array<float, 16> PlaceFactors(int bits) {
  std::array<float, 16> factors = {};
  for (int k = 0; k < 16; k += 32 / bits) {
    for (int bit = 0; bit < 32; bit += bits)
      factors[k + WeightAt(bit)] = 1.0f / (1 << bit % 16);
  }
  return factors;
}

void FillRow(const BlockInput& input, const float* a, int64_t row) {
  // No chunk is shorter than a vector.
  const hn::Rebind<int8_t, decltype(kInts)> quarter;
  const int64_t size = input.chunk_size;
  static constexpr std::array<float, 16> kFactors[] = {PlaceFactors(4),
                                                       PlaceFactors(8)};
  const std::array<float, 16>& place_factors = kFactors[input.bits == 8];
  const auto load = [a, depth = input.depth](int64_t k) HWY_ATTR {
    return k + kLanes <= depth ? hn::LoadU(kFloats, a + k)
           : k < depth         ? hn::LoadN(kFloats, a + k, depth - k)
                               : hn::Zero(kFloats);
  };
  for (int64_t index = 0, first = 0; index < input.chunks;
       ++index, first += size) {
    const int64_t chunk =
        input.as_int8 ? index * input.rows + row : row * input.chunks + index;
    Floats sum = hn::Zero(kFloats);
    if (!input.as_int8) {
      for (int64_t i = 0; i < size; i += kLanes) {
        hn::Store(hn::Mul(load(first + i),
                          hn::LoadU(kFloats, place_factors.data() + i % 8)),
                  kFloats,
                  reinterpret_cast<float*>(input.values) + chunk * size + i);
        sum = hn::Add(sum, load(first + i));
      }
      input.sums[chunk] = hn::ReduceSum(kFloats, sum);
      continue;
    }
    // Compared as integers, NaN is the largest magnitude, and so reaches the
    // scale.
    auto largest = hn::Zero(kInts);
    for (int64_t i = 0; i < size; i += kLanes)
      largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(load(first + i))));
    const float magnitude =
        hwy::BitCastScalar<float>(hn::ReduceMax(kInts, largest));
    const Floats inverse =
        hn::Set(kFloats, magnitude > 127 / std::numeric_limits<float>::max() * 2
                             ? 127 / magnitude
                             : 0);
    for (int64_t i = 0; i < size; i += kLanes) {
      const Floats level = hn::Round(hn::Mul(load(first + i), inverse));
      hn::StoreU(hn::DemoteTo(quarter, hn::ConvertTo(kInts, level)), quarter,
                 reinterpret_cast<int8_t*>(input.values) + chunk * size + i);
      sum = hn::Add(sum, level);
    }
    input.sums[chunk] = hn::ReduceSum(kFloats, sum);
    input.scales[chunk] = magnitude / 127;
  }
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(BlockPanelColumns);
HWY_EXPORT(DequantizeBlockPanels);
HWY_EXPORT(FillRow);
HWY_EXPORT(MultiplyBlockPanels);

// Word `index` of a column whose weights are fields of `bits` bits.
uint32_t PackWord(const uint8_t* fields, int64_t index, int bits) {
  uint32_t word = 0;
  if (bits == 2) {
    for (int i = 0; i < 8; ++i)
      word |= static_cast<uint32_t>(PackedField(fields, 8 * index + i, 2))
              << 4 * i;
  } else {
    std::memcpy(&word, fields + 4 * index, sizeof(word));
  }
  if (bits == 8) return word;
  const auto spread = [](uint32_t half) {
    half = (half | half << 8) & 0x00FF00FF;
    return (half | half << 4) & 0x0F0F0F0F;
  };
  return spread(word & 0xFFFF) | spread(word >> 16) << 4;
}

int64_t ChunkSize(const BlockWeights& weights, bool as_int8) {
  return as_int8 ? std::min<int64_t>(weights.block_size, 32)
                 : weights.block_size;
}

}  // namespace

int64_t BlockPanelWidth() { return HWY_DYNAMIC_DISPATCH(BlockPanelColumns)(); }

absl::StatusOr<BlockWeights> BlockWeights::Pack(const MatMulNBitsOp& op,
                                                const Tensor& weights,
                                                const Tensor& scales,
                                                const Tensor* zeros,
                                                int threads) {
  BlockWeights packed = {.depth = op.depth,
                         .columns = op.columns,
                         .blocks = op.blocks(),
                         .block_size = op.block_size,
                         .bits = std::max(op.bits, 4),
                         .default_zero = op.Zero(nullptr, 0, 0)};
  const int64_t width = BlockPanelWidth();
  const int64_t columns = RoundUp(op.columns, width);
  const size_t zero_size = zeros == nullptr ? 0 : ElementSize(zeros->type());
  ABSL_ASSIGN_OR_RETURN(
      packed.storage,
      AllocateBytes(columns * (packed.panel_length() * sizeof(uint32_t) +
                               packed.blocks * zero_size)));
  auto* const words = static_cast<uint32_t*>(packed.storage.get());
  auto* const byte_zeros =
      reinterpret_cast<uint8_t*>(words + columns * packed.panel_length());
  auto* const float_zeros = reinterpret_cast<float*>(byte_zeros);
  packed.words = words;
  if (zero_size == sizeof(uint8_t)) packed.byte_zeros = byte_zeros;
  if (zero_size == sizeof(float)) packed.float_zeros = float_zeros;
  ParallelFor(threads, columns / width, [&](int64_t panel, int) {
    for (int64_t lane = 0; lane < width; ++lane) {
      // The padding repeats the last column.
      const int64_t column = std::min(panel * width + lane, op.columns - 1);
      const uint8_t* fields =
          weights.data<uint8_t>() + column * op.column_bytes();
      uint32_t* next = words + panel * width * packed.panel_length();
      for (int64_t block = 0, steps = packed.block_words();
           block < packed.blocks; ++block) {
        next[lane] = scales.data<uint32_t>()[column * packed.blocks + block];
        next += width;
        for (int64_t step = 0; step < steps; ++step, next += width)
          next[lane] = PackWord(fields, block * steps + step, op.bits);
        const int64_t index = (panel * packed.blocks + block) * width + lane;
        if (packed.byte_zeros != nullptr)
          byte_zeros[index] =
              static_cast<uint8_t>(op.Zero(zeros, column, block));
        if (packed.float_zeros != nullptr)
          float_zeros[index] = op.Zero(zeros, column, block);
      }
    }
  });
  return packed;
}

BlockInput::BlockInput(const BlockWeights& weights, int64_t rows, bool as_int8,
                       std::byte* storage)
    : as_int8(as_int8),
      bits(weights.bits),
      rows(rows),
      depth(weights.depth),
      chunk_size(ChunkSize(weights, as_int8)),
      chunks(weights.padded_depth() / chunk_size),
      sums(reinterpret_cast<float*>(storage)),
      scales(sums + rows * chunks),
      values(storage + RoundUp(2 * rows * chunks * sizeof(float), kAlignment)) {
}

size_t BlockInput::Bytes(const BlockWeights& weights, int64_t rows,
                         bool as_int8) {
  const int64_t size = rows * weights.padded_depth();
  return RoundUp(2 * size / ChunkSize(weights, as_int8) * sizeof(float),
                 kAlignment) +
         size * (as_int8 ? 1 : sizeof(float));
}

void BlockInput::Fill(const float* a, IndexRange rows) const {
  for (int64_t row = rows.begin; row < rows.end; ++row)
    HWY_DYNAMIC_DISPATCH(FillRow)(*this, a + row * depth, row);
}

void MultiplyByBlocks(const BlockInput& input, const BlockWeights& weights,
                      const float* bias, IndexRange rows, IndexRange columns,
                      float* y) {
  HWY_DYNAMIC_DISPATCH(MultiplyBlockPanels)(input, weights, bias, rows, columns,
                                            y);
}

void DequantizePanels(const BlockWeights& weights, IndexRange columns,
                      int64_t panel_width, float* panels) {
  HWY_DYNAMIC_DISPATCH(DequantizeBlockPanels)(weights, columns, panel_width,
                                              panels);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
