// The most float multiply-adds that one core can do.

#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/benchmark/peak.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

int64_t MultiplyAddHere(int64_t rounds) {
  constexpr int kChains = 12;
  const hn::ScalableTag<float> d;
  auto factor = hn::Set(d, 0.5f);
  decltype(factor) sums[kChains];
  for (auto& sum : sums) sum = hn::Zero(d);
  for (int64_t i = 0; i < rounds; ++i) {
#pragma unroll
    for (auto& sum : sums) {
      sum = hn::MulAdd(sum, factor, factor);
      // Keeps the compiler from merging the chains or dropping them.
      asm volatile("" : "+v"(sum.raw));
    }
  }
  return rounds * kChains * 2 * static_cast<int64_t>(hn::Lanes(d));
}

}  // namespace ortolan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan {

HWY_EXPORT(MultiplyAddHere);

// Returns how many operations it did, a multiply-add being two.
extern "C" __attribute__((visibility("default"))) int64_t
MultiplyAdd(int64_t rounds, bool only_avx2) {
  hwy::DisableTargets(only_avx2 ? HWY_AVX2 - 1 : 0);
  return HWY_DYNAMIC_DISPATCH(MultiplyAddHere)(rounds);
}

}  // namespace ortolan
#endif  // HWY_ONCE
