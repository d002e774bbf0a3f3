#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "backends/onednn/families.h"
#include "backends/onednn/ml/forest.h"
#include "hwy/base.h"

namespace ortolan::onednn {
namespace {

// Scores blocks of rows. A step of a walk waits for two loads in turn, so
// several walks share the processor: rows if there are enough, otherwise trees.
template <typename Real>
class ForestScorer {
  using Layout = Forest<Real>;
  using Tree = Layout::Tree;
  using Word = Layout::Word;
  static constexpr int kLanes = Layout::kLanes;
  using Positions = std::array<size_t, kLanes>;

 public:
  ForestScorer(const TreeEnsembleOp& op, Layout forest)
      : op_(op),
        forest_(std::move(forest)),
        group_keys_((std::ssize(forest_.columns) + 1) * kLanes),
        total_stride_(op.scoring.raw_columns == 1
                          ? 1
                          : op.scoring.raw_columns + Layout::kWeightGroup - 1) {
    for (const Tree& tree : forest_.trees)
      row_cost_ += 4 * (tree.blind_steps + 1);
  }

  Step Prepare(const PrepareContext& context) const {
    // A block's keys stay in the second-level cache while every tree reads
    // them.
    const int64_t group_bytes =
        (group_keys_ + kLanes * total_stride_) * sizeof(Word);
    const int64_t groups =
        std::min(CeilDiv(SampleCount(context.input(0)), kLanes),
                 std::clamp<int64_t>((128 << 10) / group_bytes, 1, 64));
    return {.run = [this, groups](RunContext& run) { return Run(groups, run); },
            .thread_scratch_bytes = static_cast<size_t>(groups * group_bytes)};
  }

 private:
  absl::Status Run(int64_t block_groups, RunContext& context) const {
    const int64_t rows = SampleCount(context.input(0));
    context.ParallelRanges(
        CeilDiv(rows, kLanes), kLanes * row_cost_,
        [&](IndexRange groups, int thread) {
          Word* keys = context.thread_scratch<Word>(thread);
          for (int64_t group = groups.begin; group < groups.end;
               group += block_groups) {
            const IndexRange block = {
                group * kLanes,
                std::min(rows,
                         std::min(group + block_groups, groups.end) * kLanes)};
            ScoreBlock(
                block, keys,
                reinterpret_cast<Real*>(keys + block_groups * group_keys_),
                context);
          }
        });
    return absl::OkStatus();
  }

  void ScoreBlock(IndexRange rows, Word* keys, Real* totals,
                  const Operands& operands) const {
    const Tensor& x = operands.input(0);
    const auto keys_of = [&](int64_t row) {
      return keys + row / kLanes * group_keys_ + row % kLanes;
    };
    for (int64_t row = 0; row < rows.size(); ++row)
      MakeKeys(x.data<Real>() + (rows.begin + row) * x.dim(-1), keys_of(row));
    std::fill_n(totals, rows.size() * total_stride_, 0);
    const int64_t grouped = rows.size() / kLanes * kLanes;
    if (grouped > 0) {
      for (const Tree& tree : forest_.trees)
        AddTree(tree, keys, grouped, totals);
    }
    for (int64_t row = grouped; row < rows.size(); ++row)
      AddAllTrees(keys_of(row), totals + row * total_stride_);
    op_.Write(totals, total_stride_, rows, operands);
  }

  void MakeKeys(const Real* features, Word* keys) const {
    *keys = 0;
    for (const auto [feature, nan_key] : forest_.columns) {
      keys += kLanes;
      *keys = std::isnan(features[feature]) ? nan_key
                                            : Layout::Key(features[feature]);
    }
  }

  // Takes each position to its leaf. Lane i reads the keys of row i * kRowStep.
  template <int kRowStep>
  HWY_INLINE static void Walk(const Word* words, const Word* keys,
                              int blind_steps, Positions& positions) {
    while (true) {
      for (; blind_steps > 0; --blind_steps) {
        HWY_UNROLL(kLanes)
        for (int lane = 0; lane < kLanes; ++lane) {
          const Word* node = words + positions[lane];
          positions[lane] =
              size_t{node[Layout::kChildren]} +
              ((keys + lane * kRowStep)[node[Layout::kKeyOffset]] >
               node[Layout::kBound]);
        }
      }
      Word unfinished = 0;
      HWY_UNROLL(kLanes)
      for (size_t position : positions)
        unfinished |= words[position + Layout::kKeyOffset];
      if (unfinished == 0) return;
      blind_steps = 1;
    }
  }

  HWY_INLINE void AddLeaf(const Tree& tree, Word payload,
                          Real* HWY_RESTRICT totals) const {
    totals += tree.first_target;
    if (tree.targets == 1) {
      *totals += std::bit_cast<Real>(payload);
      return;
    }
    const Real* HWY_RESTRICT weights = forest_.dense_weights.data() + payload;
    HWY_UNROLL(1)
    for (int64_t first = 0; first < tree.targets;
         first += Layout::kWeightGroup) {
      for (int i = 0; i < Layout::kWeightGroup; ++i)
        totals[first + i] += weights[first + i];
    }
  }

  HWY_NOINLINE void AddTree(const Tree tree, const Word* keys, int64_t rows,
                            Real* totals) const {
    const Word* words = forest_.words.data();
    for (; rows > 0; rows -= kLanes, keys += group_keys_) {
      Positions positions;
      positions.fill(tree.root);
      Walk<1>(words, keys, tree.blind_steps, positions);
      HWY_UNROLL(kLanes)
      for (size_t position : positions) {
        AddLeaf(tree, words[position + Layout::kBound], totals);
        totals += total_stride_;
      }
    }
  }

  HWY_NOINLINE void AddAllTrees(const Word* keys, Real* totals) const {
    const Word* words = forest_.words.data();
    for (size_t first = 0; first < forest_.trees.size(); first += kLanes) {
      const Tree* trees = &forest_.trees[first];
      const int count = static_cast<int>(
          std::min<size_t>(kLanes, forest_.trees.size() - first));
      Positions positions;
      HWY_UNROLL(kLanes)
      for (int lane = 0; lane < kLanes; ++lane)
        positions[lane] = trees[std::min(lane, count - 1)].root;
      Walk<0>(words, keys, trees->blind_steps, positions);
      HWY_UNROLL(kLanes)
      for (int lane = 0; lane < kLanes; ++lane) {
        if (lane < count)
          AddLeaf(trees[lane], words[positions[lane] + Layout::kBound], totals);
      }
    }
  }

  const TreeEnsembleOp& op_;
  const Layout forest_;
  // The keys of kLanes rows.
  const int64_t group_keys_;
  // Leaves room for the padding of dense weights.
  const int64_t total_stride_;
  int64_t row_cost_ = 0;
};

template <typename Real>
absl::StatusOr<Kernel> CreateScorer(const TreeEnsembleOp& op) {
  ABSL_ASSIGN_OR_RETURN(Forest<Real> forest, Forest<Real>::Compile(op));
  auto scorer =
      std::make_shared<const ForestScorer<Real>>(op, std::move(forest));
  return Kernel{.prepare = [scorer](const PrepareContext& context) {
    return scorer->Prepare(context);
  }};
}

absl::StatusOr<Kernel> CreateTreeEnsemble(const TreeEnsembleOp& op,
                                          const KernelRequest& request) {
  return request.type(0) == DataType::kDouble ? CreateScorer<double>(op)
                                              : CreateScorer<float>(op);
}

}  // namespace

void AddTreeEnsembleKernels(KernelTable& table) {
  table.Add(CreateTreeEnsemble);
}

}  // namespace ortolan::onednn
