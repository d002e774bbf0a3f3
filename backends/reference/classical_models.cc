// Trees, linear models and support vector machines.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/ops/ml/linear_models.h"
#include "runtime/ops/ml/tree_ensemble.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

bool Passes(const TreeEnsembleOp& op, const TreeEnsembleOp::Branch& branch,
            double x) {
  using enum TreeEnsembleOp::Test;
  if (std::isnan(x)) return branch.nan_is_true || branch.test == kNotEqual;
  switch (branch.test) {
    case kLessOrEqual:
      return x <= branch.threshold;
    case kLess:
      return x < branch.threshold;
    case kGreaterOrEqual:
      return x >= branch.threshold;
    case kGreater:
      return x > branch.threshold;
    case kEqual:
      return x == branch.threshold;
    case kNotEqual:
      return x != branch.threshold;
    case kMember:
      return std::ranges::binary_search(op.member_sets[branch.member_set], x);
  }
  return false;
}

template <typename Real>
void ScoreTrees(const TreeEnsembleOp& op, RunContext& context) {
  using enum TreeEnsembleOp::Aggregate;
  const Tensor& x = context.input(0);
  for (int64_t row = 0; row < SampleCount(x); ++row) {
    std::vector<Real> totals(op.scoring.raw_columns);
    std::vector<bool> seen(totals.size());
    for (TreeEnsembleOp::NodeRef node : op.roots) {
      while (node >= 0) {
        const TreeEnsembleOp::Branch& branch = op.branches[node];
        node =
            Passes(op, branch, x.data<Real>()[row * x.dim(-1) + branch.feature])
                ? branch.if_true
                : branch.if_false;
      }
      for (const auto& [target, value] : op.LeafWeights(node)) {
        const auto weight = static_cast<Real>(value);
        Real& total = totals[target];
        if (op.aggregate == kSum || op.aggregate == kAverage || !seen[target]) {
          total += weight;
        } else {
          total = op.aggregate == kMin ? std::min(total, weight)
                                       : std::max(total, weight);
        }
        seen[target] = true;
      }
    }
    op.Write(totals.data(), 0, {row, row + 1}, context);
  }
}

absl::Status RunTreeEnsemble(const TreeEnsembleOp& op, RunContext& context) {
  if (context.type(0) == DataType::kDouble) {
    ScoreTrees<double>(op, context);
  } else {
    ScoreTrees<float>(op, context);
  }
  return absl::OkStatus();
}

template <typename A, typename B>
double Dot(const A* a, const B* b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += double{a[i]} * b[i];
  return sum;
}

template <typename Real>
double SquaredDistance(const Real* a, const Real* b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i)
    sum += (double{a[i]} - b[i]) * (double{a[i]} - b[i]);
  return sum;
}

absl::Status RunLinearModel(const LinearModelOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  std::vector<double> scores(op.scoring.raw_columns);
  for (int64_t row = 0; row < SampleCount(x); ++row) {
    for (size_t i = 0; i < scores.size(); ++i) {
      scores[i] = Dot(x.data<float>() + row * op.features,
                      &op.coefficients[i * op.features], op.features) +
                  op.intercepts[i];
    }
    op.scoring.Write(scores.data(), 0, {row, row + 1}, context);
  }
  return absl::OkStatus();
}

double Similarity(const SvmOp& op, const float* x, const float* vector) {
  if (op.kernel == SvmOp::Kernel::kRbf)
    return std::exp(-op.gamma * SquaredDistance(x, vector, op.features));
  const double dot = Dot(x, vector, op.features);
  if (op.kernel == SvmOp::Kernel::kLinear) return dot;
  const double affine = op.gamma * dot + op.offset;
  return op.kernel == SvmOp::Kernel::kSigmoid ? std::tanh(affine)
                                              : std::pow(affine, op.degree);
}

absl::Status RunSvm(const SvmOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  std::vector<double> similarities(op.vector_count());
  std::vector<double> workspace(op.workspace_size());
  for (int64_t row = 0; row < SampleCount(x); ++row) {
    for (int64_t i = 0; i < op.vector_count(); ++i) {
      similarities[i] = Similarity(op, x.data<float>() + row * op.features,
                                   &op.vectors[i * op.features]);
    }
    double* sum = workspace.data();
    for (const IndexRange& vectors : op.classes) {
      for (int64_t i = 0; i < op.coefficient_rows(); ++i) {
        *sum++ =
            Dot(similarities.data() + vectors.begin,
                op.coefficients.data() + i * op.vector_count() + vectors.begin,
                vectors.size());
      }
    }
    op.Write(workspace.data(), row, context);
  }
  return absl::OkStatus();
}

absl::Status RunDistances(const DistancesOp& op, RunContext& context) {
  const std::vector<double> a = ReadAs<double>(context.input(0));
  const std::vector<double> b = ReadAs<double>(context.input(1));
  const Tensor& y = context.output(0);
  const int64_t width = context.shape(0)[1];
  std::vector<double> distances(y.size());
  for (int64_t i = 0; i < y.size(); ++i) {
    const double squared =
        SquaredDistance(a.data() + i / y.dim(1) * width,
                        b.data() + i % y.dim(1) * width, width);
    distances[i] = op.squared ? squared : std::sqrt(squared);
  }
  WriteFrom(distances, y);
  return absl::OkStatus();
}

}  // namespace

void AddClassicalModelKernels(KernelTable& table) {
  table.Add(RunDistances);
  table.Add(RunLinearModel);
  table.Add(RunSvm);
  table.Add(RunTreeEnsemble);
}

}  // namespace ortolan::reference
