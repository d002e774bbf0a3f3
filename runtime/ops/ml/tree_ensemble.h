#ifndef ORTOLAN_RUNTIME_OPS_ML_TREE_ENSEMBLE_H_
#define ORTOLAN_RUNTIME_OPS_ML_TREE_ENSEMBLE_H_

#include <cstdint>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/ml/scoring.h"

namespace ortolan {

// TreeEnsemble, TreeEnsembleClassifier and TreeEnsembleRegressor. The input is
// float or double, and scores add up in that type in the order of the trees.
// Every reference is in range and there is no cycle, but nodes may be shared.
struct TreeEnsembleOp : Op {
  // Both are numbered as in TreeEnsemble.
  enum class Test : uint8_t {
    kLessOrEqual,
    kLess,
    kGreaterOrEqual,
    kGreater,
    kEqual,
    kNotEqual,
    kMember
  };
  enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

  // An index into `branches`, or the complement (~) of one into `leaves`.
  using NodeRef = int32_t;

  struct Branch {
    double threshold = 0;
    int32_t feature = 0;
    NodeRef if_true = 0;
    NodeRef if_false = 0;
    // For kMember, an index into `member_sets`.
    int32_t member_set = 0;
    Test test = Test::kLessOrEqual;
    bool nan_is_true = false;
  };
  struct Weight {
    int64_t target = 0;
    double value = 0;
  };

  absl::Span<const Weight> LeafWeights(NodeRef leaf) const {
    return absl::MakeConstSpan(weights).subspan(leaves[~leaf].begin,
                                                leaves[~leaf].size());
  }

  // Averages, adds the base values and writes the outputs. See Scoring::Write.
  template <typename Real>
  void Write(Real* totals, int64_t stride, IndexRange rows,
             const Operands& operands) const {
    for (int64_t row = 0; row < rows.size(); ++row) {
      Real* total = totals + row * stride;
      if (aggregate == Aggregate::kAverage && !roots.empty()) {
        for (int64_t i = 0; i < scoring.raw_columns; ++i)
          total[i] /= static_cast<Real>(roots.size());
      }
      for (size_t i = 0; i < base_values.size(); ++i)
        total[i] += static_cast<Real>(base_values[i]);
    }
    scoring.Write(totals, stride, rows, operands);
  }

  absl::Status Infer(InferContext& context) const override;

  std::vector<NodeRef> roots;
  std::vector<Branch> branches;
  // Ranges of `weights`.
  std::vector<IndexRange> leaves;
  std::vector<Weight> weights;
  // Each is sorted.
  std::vector<std::vector<double>> member_sets;
  // Empty, or one for each raw score.
  std::vector<double> base_values;
  // The least number of features that a row must have.
  int64_t features = 0;
  Aggregate aggregate = Aggregate::kSum;
  Scoring scoring;
};

void RegisterTreeEnsembleOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ML_TREE_ENSEMBLE_H_
