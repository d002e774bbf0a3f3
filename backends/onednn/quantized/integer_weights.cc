#include "backends/onednn/quantized/integer_weights.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "backends/onednn/quantized/integer_gemm.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

// A 16-bit sum of bytes times weights spans 255 times the sum of the weights'
// magnitudes, and a pair of products saturates if its weights add up to more
// than 128 in magnitude.
constexpr int kRunBudget = 0xFFFF / 255;
constexpr int kPairLimit = 0x7FFF / 255;

// Writes one panel, padded with zeros, in steps of kGroup weights per column.
template <int kGroup>
void CopyPanel(const ByteMatrix& matrix, int64_t panel,
               int8_t* __restrict steps, int32_t* __restrict column_sums) {
  const int64_t width = IntegerPanelWidth();
  const int64_t columns = std::min(width, matrix.columns - panel * width);
  const uint8_t flip = matrix.type == DataType::kUint8 ? 0x80 : 0;
  const int64_t depth_stride = matrix.depth_stride;
  const int64_t column_stride = matrix.column_stride;
  const uint8_t* source = matrix.data + panel * width * column_stride;
  column_sums += panel * width;
  std::fill_n(column_sums, columns, 0);
  if (columns < width || matrix.depth % 4 != 0)
    std::fill_n(steps, RoundUp(matrix.depth, 4) * width, 0);
  for (int64_t k = 0; k < matrix.depth; k += kGroup, steps += kGroup * width) {
    const auto copy = [&](int count) {
      for (int64_t column = 0; column < columns; ++column) {
        for (int i = 0; i < count; ++i) {
          const auto weight = static_cast<int8_t>(
              source[(k + i) * depth_stride + column * column_stride] ^ flip);
          steps[column * kGroup + i] = weight;
          column_sums[column] = static_cast<int32_t>(
              static_cast<uint32_t>(column_sums[column]) + weight);
        }
      }
    };
    k + kGroup <= matrix.depth ? copy(kGroup)
                               : copy(static_cast<int>(matrix.depth - k));
  }
}

// Arranges one panel's steps for IntegerMethod::kRuns.
class RunPlan {
 public:
  RunPlan(const ByteMatrix& matrix, int64_t panel, int32_t* column_sums)
      : step_size_(4 * IntegerPanelWidth()),
        steps_(CeilDiv(matrix.depth, 4) * step_size_) {
    CopyPanel<4>(matrix, panel, steps_.data(), column_sums);
    for (int64_t k = 0; k < matrix.depth; k += 4)
      offsets_.push_back(static_cast<uint32_t>(k));
    SplitSaturatingPairs();
    FormRuns();
  }

  int64_t bytes() const {
    return (std::ssize(offsets_) + std::ssize(runs_)) * step_size_;
  }
  // In steps of kRuns. Ending a run costs about as much as a step.
  int64_t cost() const { return std::ssize(offsets_) + std::ssize(runs_); }

  IntegerPanel Write(int8_t* storage) const {
    int8_t* steps = storage + std::ssize(runs_) * step_size_;
    IntegerPanel panel = {.steps = steps, .starts = storage};
    panel.corrections.resize(step_size_ / 4);
    panel.step_offsets.reserve(offsets_.size());
    for (const IndexRange& run : runs_) {
      Lanes totals = {};
      for (int64_t index = run.begin; index < run.end; ++index) {
        const int8_t* weights = step(index);
        for (int64_t i = 0; i < step_size_ / 2; ++i)
          totals[i] += weights[2 * i] + weights[2 * i + 1];
      }
      for (int64_t i = 0; i < step_size_ / 2; ++i) {
        totals[i] = static_cast<int16_t>(-255 * totals[i] >> 1);
        panel.corrections[i / 2] = static_cast<int32_t>(
            static_cast<uint32_t>(panel.corrections[i / 2]) - totals[i]);
      }
      std::memcpy(storage, totals.data(), step_size_);
      storage += step_size_;
      steps = std::copy_n(step(run.begin), run.size() * step_size_, steps);
      panel.run_lengths.push_back(static_cast<uint8_t>(run.size()));
      panel.step_offsets.insert(panel.step_offsets.end(),
                                offsets_.begin() + run.begin,
                                offsets_.begin() + run.end);
    }
    return panel;
  }

 private:
  // One value for each 16-bit sum of a panel.
  using Lanes = std::array<int16_t, 2 * kStripWidth>;

  const int8_t* step(int64_t index) const {
    return steps_.data() + index * step_size_;
  }

  // Moves the second weight of each such pair to an extra step.
  void SplitSaturatingPairs() {
    const auto saturates = [](const int8_t* pair) {
      return std::abs(pair[0] + pair[1]) > kPairLimit;
    };
    for (int64_t index = 0, count = std::ssize(offsets_); index < count;
         ++index) {
      int saturating = 0;
      for (int64_t i = 0; i < step_size_; i += 2)
        saturating += saturates(step(index) + i);
      if (saturating == 0) continue;
      offsets_.push_back(offsets_[index]);
      steps_.resize(steps_.size() + step_size_);
      int8_t* original = &steps_[index * step_size_];
      int8_t* extra = &steps_[steps_.size() - step_size_];
      for (int64_t i = 0; i < step_size_; i += 2) {
        if (saturates(original + i)) std::swap(original[i + 1], extra[i + 1]);
      }
    }
  }

  void FormRuns() {
    Lanes spent = {};
    const auto spend = [&](const int8_t* weights) {
      int16_t most = 0;
      for (int64_t i = 0; i < step_size_ / 2; ++i) {
        spent[i] += std::abs(weights[2 * i]) + std::abs(weights[2 * i + 1]);
        most = std::max(most, spent[i]);
      }
      return most <= kRunBudget;
    };
    for (int64_t index = 0; index < std::ssize(offsets_); ++index) {
      if (runs_.empty() ||
          runs_.back().size() == std::numeric_limits<uint8_t>::max() ||
          !spend(step(index))) {
        spent = {};
        spend(step(index));
        runs_.push_back({index, index});
      }
      ++runs_.back().end;
    }
    // So that the processor can predict where each ends.
    std::stable_sort(
        runs_.begin(), runs_.end(),
        [](IndexRange a, IndexRange b) { return a.size() < b.size(); });
  }

  int64_t step_size_;
  std::vector<int8_t> steps_;
  std::vector<uint32_t> offsets_;
  std::vector<IndexRange> runs_;
};

IntegerMethod PlainMethod() {
  return BestIntegerMethod() == IntegerMethod::kQuads ? IntegerMethod::kQuads
                                                      : IntegerMethod::kPairs;
}

}  // namespace

IntegerWeights::IntegerWeights(int64_t depth, int64_t columns,
                               IntegerMethod method)
    : method_(method),
      depth_(depth),
      columns_(columns),
      panels_(CeilDiv(columns, IntegerPanelWidth())),
      column_sums_(columns) {}

absl::StatusOr<IntegerWeights> IntegerWeights::Pack(
    const ByteMatrix& matrix, int threads,
    std::optional<IntegerMethod> method) {
  IntegerWeights weights(matrix.depth, matrix.columns,
                         method.value_or(BestIntegerMethod()));
  if (weights.method_ == IntegerMethod::kRuns) {
    ABSL_ASSIGN_OR_RETURN(
        const bool packed,
        weights.PackRuns(matrix, threads, method.has_value()));
    if (packed) return weights;
    weights.method_ = IntegerMethod::kPairs;
  }
  ABSL_RETURN_IF_ERROR(weights.AllocatePlainPanels());
  weights.Repack(matrix, threads);
  return weights;
}

absl::StatusOr<IntegerWeights> IntegerWeights::Reserve(int64_t depth,
                                                       int64_t columns) {
  IntegerWeights weights(depth, columns, PlainMethod());
  ABSL_RETURN_IF_ERROR(weights.AllocatePlainPanels());
  return weights;
}

absl::Status IntegerWeights::AllocatePlainPanels() {
  const int64_t panel_bytes = RoundUp(depth_, 4) * IntegerPanelWidth();
  ABSL_ASSIGN_OR_RETURN(storage_, AllocateBytes(panels_.size() * panel_bytes));
  for (size_t i = 0; i < panels_.size(); ++i)
    panels_[i].steps = static_cast<int8_t*>(storage_.get()) + i * panel_bytes;
  return absl::OkStatus();
}

void IntegerWeights::Repack(const ByteMatrix& matrix, int threads) {
  const auto copy =
      method_ == IntegerMethod::kPairs ? CopyPanel<2> : CopyPanel<4>;
  ParallelFor(threads, std::ssize(panels_), [&](int64_t panel, int) {
    copy(matrix, panel, const_cast<int8_t*>(panels_[panel].steps),
         column_sums_.data());
  });
}

absl::StatusOr<bool> IntegerWeights::PackRuns(const ByteMatrix& matrix,
                                              int threads, bool required) {
  if (depth_ > std::numeric_limits<uint32_t>::max()) return false;
  std::vector<std::optional<RunPlan>> plans(panels_.size());
  ParallelFor(threads, std::ssize(plans), [&](int64_t panel, int) {
    plans[panel].emplace(matrix, panel, column_sums_.data());
  });
  std::vector<int64_t> starts = {0};
  int64_t cost = 0;
  for (const auto& plan : plans) {
    starts.push_back(starts.back() + plan->bytes());
    cost += plan->cost();
  }
  if (!required && cost >= std::ssize(plans) * CeilDiv(depth_, 2)) return false;
  ABSL_ASSIGN_OR_RETURN(storage_, AllocateBytes(starts.back()));
  ParallelFor(threads, std::ssize(plans), [&](int64_t panel, int) {
    panels_[panel] = plans[panel]->Write(static_cast<int8_t*>(storage_.get()) +
                                         starts[panel]);
  });
  return true;
}

}  // namespace ortolan::onednn
