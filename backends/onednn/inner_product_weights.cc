// Prepares weights for backends/onednn/inner_product.h.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/onednn/blocking.h"
#include "backends/onednn/inner_product.h"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/inner_product_weights.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Calls `body(v, offset)` for each vector of row `k` of a panel.
HWY_INLINE void ForEachInRow(int64_t k, auto body) {
  Unrolled<kPanelVectors>(
      [&](int v) HWY_ATTR { body(v, k * kPanelFloats + v * kFloatLanes); });
}

void MeanMagnitudes(const float* panel, int64_t depth, float* means) {
  const FloatTag d;
  Floats sums[kPanelVectors];
  for (Floats& sum : sums) sum = Splat(0);
  for (int64_t k = 0; k < depth; ++k)
    ForEachInRow(k, [&](int v, int64_t at) HWY_ATTR {
      sums[v] += hn::Abs(hn::LoadU(d, panel + at));
    });
  ForEachInRow(0, [&](int v, int64_t at) HWY_ATTR {
    hn::StoreU(sums[v] / Splat(depth), d, means + at);
  });
}

// Multiplies each column by its factor. Writes each row's sum of squares, and
// each column's count of elements that are as good as zero.
void ScaleColumns(float* panel, int64_t depth, const float* factors,
                  float* powers, float* zeros) {
  const FloatTag d;
  Floats counts[kPanelVectors];
  for (Floats& count : counts) count = Splat(0);
  for (int64_t k = 0; k < depth; ++k) {
    Floats power = Splat(0);
    ForEachInRow(k, [&](int v, int64_t at) HWY_ATTR {
      const Floats value =
          hn::LoadU(d, panel + at) * hn::LoadU(d, factors + v * kFloatLanes);
      hn::StoreU(value, d, panel + at);
      power = hn::MulAdd(value, value, power);
      counts[v] += hn::IfThenElseZero(
          hn::Abs(value) < Splat(kBalancedMagnitude / 256), Splat(1));
    });
    powers[k] = hn::ReduceSum(d, power);
  }
  ForEachInRow(0, [&](int v, int64_t at)
                      HWY_ATTR { hn::StoreU(counts[v], d, zeros + at); });
}

void SumPairs(const float* panel, int64_t depth, float* pair_sums) {
  const FloatTag d;
  const Pairing pairing(depth);
  std::fill_n(pair_sums, kPanelFloats, 0.0f);
  for (int64_t first = 0; first < depth; first += pairing.piece_depth) {
    const int64_t pairs =
        Pairing::Pairs(std::min(pairing.piece_depth, depth - first));
    Floats sums[kPanelVectors];
    for (Floats& sum : sums) sum = Splat(0);
    for (int64_t k = first; k < first + pairs; k += 2) {
      ForEachInRow(k, [&](int v, int64_t at) HWY_ATTR {
        const auto pair = [&](const float* row) HWY_ATTR {
          return hn::LoadU(d, row) * hn::LoadU(d, row + pairs * kPanelFloats);
        };
        sums[v] += pair(panel + at) - pair(panel + at + kPanelFloats);
      });
    }
    ForEachInRow(0, [&](int v, int64_t at) HWY_ATTR {
      hn::StoreU(hn::LoadU(d, pair_sums + at) + sums[v], d, pair_sums + at);
    });
  }
}

}  // namespace

// Returns whether the panel suits the method.
bool BalancePanel(float* panel, int64_t depth, float* scales, float* pair_sums,
                  float* powers) {
  // Scaling down further could flush a column's small elements to zero.
  constexpr int kMostExponent = 40;
  constexpr int kLeastExponent = -100;
  float means[kPanelFloats];
  float factors[kPanelFloats];
  float zeros[kPanelFloats];
  MeanMagnitudes(panel, depth, means);
  for (int i = 0; i < kPanelFloats; ++i) {
    const int exponent =
        std::isfinite(means[i]) && means[i] > 0
            ? std::clamp(std::ilogb(means[i]) - std::ilogb(kBalancedMagnitude),
                         kLeastExponent, kMostExponent)
            : 0;
    factors[i] = std::ldexp(1.0f, -exponent);
    // A column of zeros gives exact zeros.
    scales[i] = means[i] == 0 ? 0 : std::ldexp(1.0f, exponent);
  }
  ScaleColumns(panel, depth, factors, powers, zeros);
  SumPairs(panel, depth, pair_sums);
  // A large input would spoil the outputs that a zero weight keeps it from.
  for (int i = 0; i < kPanelFloats; ++i) {
    if (!(means[i] * factors[i] < 4 * kBalancedMagnitude) ||
        (means[i] > 0 && zeros[i] * 4 > depth))
      return false;
  }
  return true;
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(BalancePanel);

bool InnerProductPays(const Panels& weights) {
  // With 16 registers, the tile is too small to gain. Weights that ask for
  // short sums cannot afford its rounding.
  return __builtin_cpu_is("amd") && VectorFloats() >= 16 &&
         weights.piece_depth == Panels().piece_depth && weights.depth >= 64 &&
         weights.columns >= 112;
}

absl::StatusOr<PackedMatrix> Balanced(PackedMatrix matrix, int threads) {
  Panels& panels = matrix.panels;
  const int64_t depth = panels.depth;
  const int64_t width = PanelWidth();
  const int64_t count = CeilDiv(panels.columns, width);
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<void> storage,
      AllocateBytes((2 * count * width + depth) * sizeof(float)));
  auto* const scales = static_cast<float*>(storage.get());
  float* const pair_sums = scales + count * width;
  float* const powers = pair_sums + count * width;

  std::vector<float> panel_powers(count * depth);
  std::vector<uint8_t> suited(count);
  ParallelFor(
      UsefulThreads(8.0 * depth * panels.columns, threads), count,
      [&](int64_t i, int) {
        suited[i] = HWY_DYNAMIC_DISPATCH(BalancePanel)(
            static_cast<float*>(matrix.storage.get()) + i * width * depth,
            depth, scales + i * width, pair_sums + i * width,
            panel_powers.data() + i * depth);
      });
  std::fill_n(powers, depth, 0.0f);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t k = 0; k < depth; ++k)
      powers[k] += panel_powers[i * depth + k];
  }
  const double total = std::accumulate(powers, powers + depth, 0.0);
  panels.scales = scales;
  if (total > 0 && std::ranges::count(suited, 0) == 0) {
    for (int64_t k = 0; k < depth; ++k)
      powers[k] *= static_cast<float>(depth / total);
    panels.balance = {pair_sums, powers};
  }
  matrix.balance_storage = std::move(storage);
  return matrix;
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
