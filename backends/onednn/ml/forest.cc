#include "backends/onednn/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace ortolan::onednn {
namespace {

using NodeRef = TreeEnsembleOp::NodeRef;

template <typename Real>
class ForestCompiler {
  using Result = Forest<Real>;
  using Word = Result::Word;

 public:
  explicit ForestCompiler(const TreeEnsembleOp& op)
      : op_(op), positions_(op.branches.size(), kUnplaced) {}

  absl::StatusOr<Result> Compile() && {
    for (NodeRef root : op_.roots) ABSL_RETURN_IF_ERROR(AddTree(root));
    if (std::max(forest_.words.size(), forest_.dense_weights.size()) >=
        kHighest / Result::kLanes)
      return Unsupported("the trees are too large");
    return std::move(forest_);
  }

 private:
  static constexpr Word kHighest = std::numeric_limits<Word>::max();
  static constexpr size_t kUnplaced = std::numeric_limits<size_t>::max();
  static constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

  struct Placement {
    NodeRef node;
    size_t position;
    int64_t depth;
  };
  // The keys above the previous interval's, up to `last`, lead to `node`.
  struct Interval {
    Word last;
    NodeRef node;
  };

  static Word KeyAtMost(double value) {
    const auto rounded = static_cast<Real>(value);
    return Result::Key(rounded > value ? std::nextafter(rounded, -kInfinity)
                                       : rounded);
  }
  static Word KeyBelow(double value) {
    const auto rounded = static_cast<Real>(value);
    return Result::Key(rounded < value ? std::nextafter(rounded, kInfinity)
                                       : rounded) -
           1;
  }

  size_t NewPair() {
    forest_.words.resize(forest_.words.size() + 6);
    return forest_.words.size() - 6;
  }

  Word KeyOffset(int32_t feature, Word nan_key) {
    const auto [entry, added] =
        columns_.try_emplace({feature, nan_key}, forest_.columns.size() + 1);
    if (added) forest_.columns.push_back({feature, nan_key});
    return static_cast<Word>(entry->second * Result::kLanes);
  }

  void PlaceSearch(absl::Span<const Interval> intervals, Word key_offset,
                   size_t position, int64_t depth) {
    if (intervals.size() == 1)
      return pending_.push_back({intervals[0].node, position, depth});
    const size_t half = intervals.size() / 2;
    const size_t children = NewPair();
    forest_.words[position + Result::kBound] = intervals[half - 1].last;
    forest_.words[position + Result::kKeyOffset] = key_offset;
    forest_.words[position + Result::kChildren] = static_cast<Word>(children);
    PlaceSearch(intervals.first(half), key_offset, children, depth + 1);
    PlaceSearch(intervals.subspan(half), key_offset, children + 1, depth + 1);
  }

  void PlaceBranch(const Placement& placement) {
    using enum TreeEnsembleOp::Test;
    const TreeEnsembleOp::Branch& branch = op_.branches[placement.node];
    const NodeRef if_nan = branch.nan_is_true || branch.test == kNotEqual
                               ? branch.if_true
                               : branch.if_false;
    intervals_.clear();
    Word nan_key = 0;
    if (branch.test <= kGreater && !std::isnan(branch.threshold)) {
      const bool low_is_true =
          branch.test == kLessOrEqual || branch.test == kLess;
      const bool equal_is_low =
          branch.test == kLessOrEqual || branch.test == kGreater;
      intervals_.push_back({equal_is_low ? KeyAtMost(branch.threshold)
                                         : KeyBelow(branch.threshold),
                            low_is_true ? branch.if_true : branch.if_false});
      intervals_.push_back(
          {kHighest, low_is_true ? branch.if_false : branch.if_true});
      if (if_nan != intervals_[0].node) nan_key = kHighest;
    } else {
      const NodeRef inside =
          branch.test == kNotEqual ? branch.if_false : branch.if_true;
      const NodeRef outside =
          branch.test == kNotEqual ? branch.if_true : branch.if_false;
      for (double member :
           branch.test == kMember
               ? absl::MakeConstSpan(op_.member_sets[branch.member_set])
               : absl::MakeConstSpan(&branch.threshold, 1)) {
        if (static_cast<Real>(member) != member) continue;
        const Word key = KeyAtMost(member);
        if (!intervals_.empty() && intervals_.back().last == key) continue;
        intervals_.push_back({key - 1, outside});
        intervals_.push_back({key, inside});
      }
      if (if_nan != outside || intervals_.empty())
        intervals_.insert(intervals_.begin(), {0, if_nan});
      intervals_.push_back({kHighest, outside});
    }
    PlaceSearch(intervals_, KeyOffset(branch.feature, nan_key),
                placement.position, placement.depth);
  }

  absl::Status AddTree(NodeRef root) {
    const size_t start = NewPair();
    std::vector<Placement> leaves;
    pending_ = {{root, start, 0}};
    // Breadth first, so that the nodes which most walks visit share cache
    // lines.
    for (size_t i = 0; i < pending_.size(); ++i) {
      const Placement placement = pending_[i];
      if (placement.node < 0) {
        leaves.push_back(placement);
      } else if (const size_t first = positions_[placement.node];
                 first == kUnplaced) {
        positions_[placement.node] = placement.position;
        PlaceBranch(placement);
      } else if (first < start) {
        return Unsupported("two trees share a node");
      } else {
        for (int field :
             {Result::kBound, Result::kKeyOffset, Result::kChildren}) {
          forest_.words[placement.position + field] =
              forest_.words[first + field];
        }
      }
    }
    return AddLeaves(start, leaves);
  }

  absl::Status AddLeaves(size_t root, const std::vector<Placement>& leaves) {
    IndexRange targets = {op_.scoring.raw_columns - 1, 0};
    int64_t total_depth = 0;
    for (const Placement& leaf : leaves) {
      total_depth += leaf.depth;
      for (const auto& weight : op_.LeafWeights(leaf.node)) {
        targets = {std::min(targets.begin, weight.target),
                   std::max(targets.end, weight.target + 1)};
      }
    }
    const int64_t width =
        targets.size() <= 1 ? 1 : RoundUp(targets.size(), Result::kWeightGroup);
    if (width > 1 && forest_.dense_weights.size() + leaves.size() * width >
                         16 * op_.weights.size() + (1 << 20)) {
      return Unsupported("the leaves' weights are too sparse");
    }
    forest_.trees.push_back(
        {.root = static_cast<Word>(root),
         .blind_steps =
             static_cast<int32_t>(CeilDiv(total_depth, std::ssize(leaves))),
         .first_target = static_cast<int32_t>(targets.begin),
         .targets = static_cast<int32_t>(width)});
    for (const Placement& leaf : leaves) {
      const size_t offset = forest_.dense_weights.size();
      Real only = 0;
      if (width > 1) forest_.dense_weights.resize(offset + width);
      Real* weights = width > 1 ? &forest_.dense_weights[offset] : &only;
      for (const auto& weight : op_.LeafWeights(leaf.node))
        weights[weight.target - targets.begin] +=
            static_cast<Real>(weight.value);
      forest_.words[leaf.position + Result::kBound] =
          width > 1 ? static_cast<Word>(offset) : std::bit_cast<Word>(only);
      forest_.words[leaf.position + Result::kChildren] =
          static_cast<Word>(leaf.position);
    }
    return absl::OkStatus();
  }

  const TreeEnsembleOp& op_;
  Result forest_;
  // Where each branch was first placed.
  std::vector<size_t> positions_;
  absl::flat_hash_map<std::pair<int32_t, Word>, size_t> columns_;
  std::vector<Placement> pending_;
  std::vector<Interval> intervals_;
};

}  // namespace

template <typename Real>
absl::StatusOr<Forest<Real>> Forest<Real>::Compile(const TreeEnsembleOp& op) {
  if (op.aggregate != TreeEnsembleOp::Aggregate::kSum &&
      op.aggregate != TreeEnsembleOp::Aggregate::kAverage) {
    return Unsupported("the leaves are not summed");
  }
  return ForestCompiler<Real>(op).Compile();
}

template struct Forest<float>;
template struct Forest<double>;

}  // namespace ortolan::onednn
