#include "backends/onednn/bfloat16.h"

#include <utility>

#include "runtime/base/memory.h"
#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"

// Adds the targets that have bfloat16 arithmetic.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/bfloat16.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

using HalfTag = hn::Repartition<hwy::bfloat16_t, FloatTag>;

#if HWY_NATIVE_DOT_BF16
struct PairedArithmetic {
  static constexpr int kWords = 1;
  static Floats Weights(Floats panel_row, int /*word*/) { return panel_row; }
  // Where the instruction exists it has no use for the second sum.
  static Floats MulAdd(Floats left, Floats weights, Floats sum) {
    Floats second = Splat(0);
    sum = hn::ReorderWidenMulAccumulate(
        FloatTag(), hn::BitCast(HalfTag(), left),
        hn::BitCast(HalfTag(), weights), sum, second);
    return hn::RearrangeToOddPlusEven(sum, second);
  }
};
#else
struct PairedArithmetic {
  static constexpr int kWords = 2;
  static Floats Weights(Floats panel_row, int word) {
    const auto pairs = hn::BitCast(HalfTag(), panel_row);
    return word == 0 ? hn::PromoteEvenTo(FloatTag(), pairs)
                     : hn::PromoteOddTo(FloatTag(), pairs);
  }
  static Floats MulAdd(Floats left, Floats weights, Floats sum) {
    return hn::MulAdd(left, weights, sum);
  }
};
#endif

}  // namespace

bool MultipliesBfloat16Here() { return HWY_NATIVE_DOT_BF16; }

void MultiplyPairedStripHere(const Strip& strip) {
  if (HWY_NATIVE_DOT_BF16 || strip.rows <= tile::kRows)
    return tile::MultiplyStrip<PairedArithmetic>(strip);
  // Several tiles share the weights, so they are widened once.
  float* wide = ThreadFloats(2 * strip.depth * kPanelFloats);
  for (int64_t k = 0; k < strip.depth; ++k) {
    Unrolled<kPanelVectors>([&](int v) HWY_ATTR {
      const Floats pairs =
          hn::LoadU(FloatTag(), strip.b + k * kPanelFloats + v * kFloatLanes);
      Unrolled<2>([&](int word) HWY_ATTR {
        hn::StoreU(PairedArithmetic::Weights(pairs, word), FloatTag(),
                   wide + (2 * k + word) * kPanelFloats + v * kFloatLanes);
      });
    });
  }
  Strip widened = strip;
  widened.b = wide;
  widened.depth = 2 * strip.depth;
  MultiplyStrip(widened);
}

void NarrowRowHere(const float* values, int64_t count, float* words) {
  ForEachVector(CeilDiv(count, 2), [=](int64_t i, int64_t pairs) HWY_ATTR {
    const int64_t left = count - 2 * i;
    const Floats low = LoadUpTo(values + 2 * i, left);
    const Floats high =
        left > kFloatLanes
            ? LoadUpTo(values + 2 * i + kFloatLanes, left - kFloatLanes)
            : Splat(0);
    StoreUpTo(
        hn::BitCast(FloatTag(), hn::OrderedDemote2To(HalfTag(), low, high)),
        words + i, pairs);
  });
}

// `paired` may start at or before `rows`.
void PairRows(const float* rows, int64_t depth, float* paired) {
  const FloatTag d;
  const auto narrow = [&](const float* from) HWY_ATTR {
    const hn::RebindToUnsigned<FloatTag> words;
    const hn::Rebind<hwy::bfloat16_t, FloatTag> halves;
    return hn::PromoteTo(words,
                         hn::BitCast(hn::RebindToUnsigned<decltype(halves)>(),
                                     hn::DemoteTo(halves, hn::LoadU(d, from))));
  };
  for (int64_t k = 0; k < depth;
       k += 2, rows += 2 * kPanelFloats, paired += kPanelFloats) {
    for (int64_t i = 0; i < kPanelFloats; i += kFloatLanes) {
      auto words = narrow(rows + i);
      if (k + 1 < depth)
        words =
            hn::Or(words, hn::ShiftLeft<16>(narrow(rows + kPanelFloats + i)));
      hn::StoreU(hn::BitCast(d, words), d, paired + i);
    }
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultipliesBfloat16Here);
HWY_EXPORT(MultiplyPairedStripHere);
HWY_EXPORT(NarrowRowHere);
HWY_EXPORT(PairRows);

bool MultipliesBfloat16() {
  return HWY_DYNAMIC_DISPATCH(MultipliesBfloat16Here)();
}
void MultiplyPairedStrip(const Strip& strip) {
  HWY_DYNAMIC_DISPATCH(MultiplyPairedStripHere)(strip);
}
void NarrowRow(const float* values, int64_t count, float* words) {
  HWY_DYNAMIC_DISPATCH(NarrowRowHere)(values, count, words);
}

Panels NarrowPanels(const Panels& panels, float* storage) {
  for (int64_t column = 0; column < panels.columns; column += PanelWidth())
    HWY_DYNAMIC_DISPATCH(PairRows)(storage + column * panels.depth,
                                   panels.depth,
                                   storage + column * CeilDiv(panels.depth, 2));
  return {storage, panels.depth, panels.columns, true};
}

absl::StatusOr<PackedMatrix> PackedMatrix::Narrowed(int threads) const {
  if (panels.depth % 2 != 0 && !MultipliesBfloat16()) return *this;
  const int64_t pairs = CeilDiv(panels.depth, 2);
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<void> narrow,
      AllocateBytes(PanelsSize(pairs, panels.columns) * sizeof(float)));
  auto* words = static_cast<float*>(narrow.get());
  const int64_t width = PanelWidth();
  ParallelFor(threads, CeilDiv(panels.columns, width), [&](int64_t panel, int) {
    HWY_DYNAMIC_DISPATCH(PairRows)(panels.data + panel * width * panels.depth,
                                   panels.depth, words + panel * width * pairs);
  });
  return PackedMatrix{{words, panels.depth, panels.columns, true},
                      std::move(narrow)};
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
