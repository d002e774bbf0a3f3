#include "runtime/ops/ml/linear_models.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/ml/attributes.h"

namespace ortolan {
namespace {

absl::Status InferScores(const Scoring& scoring, int64_t features,
                         InferContext& context) {
  ABSL_RETURN_IF_ERROR(scoring.Infer(context));
  if (context.shape(0).back() != features) {
    return Invalid("the input has shape ", ShapeString(context.shape(0)),
                   ", but the model takes ", features, " features");
  }
  return absl::OkStatus();
}

// Reads what classifiers and regressors share.
Scoring ParseScoring(ParseContext& context, bool classifier) {
  CastInputToFloat(context);
  Scoring scoring;
  scoring.transform = ParsePostTransform(context);
  if (classifier) {
    scoring.labels =
        OneListOf(context, {"classlabels_ints", "classlabels_strings"});
    scoring.raw_columns = scoring.labels.size();
    context.SetOutputType(0, scoring.labels.type());
  }
  return scoring;
}

absl::StatusOr<OpPtr> MakeLinearModel(ParseContext& context, Scoring scoring,
                                      std::vector<float> intercepts) {
  LinearModelOp op;
  op.coefficients = context.Floats("coefficients");
  const int64_t count = std::ssize(op.coefficients);
  const int64_t targets = scoring.raw_columns;
  if (targets < 1 || count == 0 || count % targets != 0)
    return Invalid(count, " coefficients do not divide among ", targets,
                   " targets");
  if (intercepts.empty()) intercepts.resize(targets);
  if (std::ssize(intercepts) != targets)
    return Invalid("there are ", intercepts.size(), " intercepts for ", targets,
                   " targets");
  op.features = count / targets;
  op.intercepts = std::move(intercepts);
  op.scoring = std::move(scoring);
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseLinearClassifier(ParseContext& context) {
  Scoring scoring = ParseScoring(context, true);
  std::vector<float> intercepts = context.Floats("intercepts");
  if (intercepts.size() == 1 && scoring.labels.size() == 2) {
    scoring.raw_columns = 1;
    scoring.pairing = scoring.transform == PostTransform::kNone
                          ? Scoring::Pairing::kComplement
                          : Scoring::Pairing::kNegation;
  } else if (scoring.labels.size() == 1) {
    scoring.labels = scoring.labels.type() == DataType::kString
                         ? Tensor::Vector<std::string>({"0", "1"})
                         : Tensor::Vector<int64_t>({0, 1});
  }
  return MakeLinearModel(context, std::move(scoring), std::move(intercepts));
}

absl::StatusOr<OpPtr> ParseLinearRegressor(ParseContext& context) {
  Scoring scoring = ParseScoring(context, false);
  scoring.raw_columns = context.Int("targets");
  return MakeLinearModel(context, std::move(scoring),
                         context.Floats("intercepts"));
}

// `counts` holds the number of support vectors of each class.
absl::StatusOr<OpPtr> MakeSvm(ParseContext& context, Scoring scoring,
                              const std::vector<int64_t>& counts) {
  SvmOp op;
  op.intercepts = context.Floats("rho");
  if (op.intercepts.empty()) return Invalid("attribute rho is missing");
  if (std::all_of(counts.begin(), counts.end(),
                  [](int64_t count) { return count == 0; })) {
    std::vector<float> intercepts(scoring.raw_columns, op.intercepts[0]);
    return MakeLinearModel(context, std::move(scoring), std::move(intercepts));
  }
  op.kernel = static_cast<SvmOp::Kernel>(
      context.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  std::vector<float> parameters = context.Floats("kernel_params");
  if (parameters.empty()) parameters.resize(3);
  if (parameters.size() != 3)
    return Invalid("kernel_params must hold gamma, coef0 and the degree");
  op.gamma = parameters[0];
  op.offset = parameters[1];
  op.degree = parameters[2];
  op.vectors = context.Floats("support_vectors");
  op.coefficients = context.Floats("coefficients");
  op.platt_slopes = context.Floats("prob_a");
  op.platt_offsets = context.Floats("prob_b");
  op.scoring = std::move(scoring);

  int64_t total = 0;
  for (int64_t count : counts) {
    if (count < 0) return Invalid("a class has ", count, " support vectors");
    op.classes.push_back({total, SaturatingAdd(total, count)});
    total = op.classes.back().end;
  }
  if (op.vectors.empty() || op.vectors.size() % total != 0)
    return Invalid(op.vectors.size(), " values do not make ", total,
                   " support vectors");
  op.features = std::ssize(op.vectors) / total;
  if (std::ssize(op.coefficients) != op.coefficient_rows() * total) {
    return Invalid("there are ", op.coefficients.size(),
                   " coefficients, but must be ",
                   op.coefficient_rows() * total);
  }
  if (!op.scoring.is_classifier()) return MakeOp(std::move(op));

  const int64_t classes = op.scoring.labels.size();
  const int64_t pairs = classes * (classes - 1) / 2;
  if (classes < 2 || std::ssize(counts) != classes)
    return Invalid("vectors_per_class has ", counts.size(), " values for ",
                   classes, " classes");
  const bool probabilities = !op.platt_slopes.empty();
  if (std::ssize(op.intercepts) < pairs ||
      op.platt_slopes.size() != op.platt_offsets.size() ||
      (probabilities && std::ssize(op.platt_slopes) < pairs)) {
    return Invalid("rho, prob_a and prob_b need a value for each of the ",
                   pairs, " pairs of classes");
  }
  if (!probabilities) op.scoring.raw_columns = pairs;
  if (!probabilities && pairs == 1)
    op.scoring.pairing = Scoring::Pairing::kNegation;
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseSvmClassifier(ParseContext& context) {
  return MakeSvm(context, ParseScoring(context, true),
                 context.Ints("vectors_per_class"));
}

absl::StatusOr<OpPtr> ParseSvmRegressor(ParseContext& context) {
  Scoring scoring = ParseScoring(context, false);
  scoring.sign_only = context.Bool("one_class");
  return MakeSvm(context, std::move(scoring), {context.Int("n_supports")});
}

absl::StatusOr<OpPtr> ParseDistances(ParseContext& context) {
  DistancesOp op;
  op.squared = context.Choice("metric", {"sqeuclidean", "euclidean"}) == 0;
  return MakeOp(op);
}

// Finds the probabilities p on the simplex that minimise p'Qp, by the second
// method of Wu, Lin and Weng (2004). It stops where libsvm does, since models
// are compared with libsvm's results.
void CouplePairs(const double* q, int64_t classes, double* p) {
  const auto product = [&](int64_t i) {
    return std::inner_product(p, p + classes, q + i * classes, 0.0);
  };
  std::fill_n(p, classes, 1.0 / classes);
  for (int sweep = 0; sweep < 100; ++sweep) {
    double objective = 0;
    for (int64_t i = 0; i < classes; ++i) objective += p[i] * product(i);
    bool converged = true;
    for (int64_t i = 0; i < classes; ++i)
      converged &= std::abs(product(i) - objective) < 0.005 / classes;
    if (converged) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double gradient = product(i);
      const double step = (objective - gradient) / q[i * classes + i];
      const double shrink = 1 / (1 + step);
      objective = (objective + step * (objective + gradient)) * shrink * shrink;
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) p[j] *= shrink;
    }
  }
}

}  // namespace

absl::Status LinearModelOp::Infer(InferContext& context) const {
  return InferScores(scoring, features, context);
}

absl::Status SvmOp::Infer(InferContext& context) const {
  return InferScores(scoring, features, context);
}

int64_t SvmOp::workspace_size() const {
  const int64_t count = std::ssize(classes);
  return 2 * count * count + count + scoring.raw_columns;
}

void SvmOp::Write(double* workspace, int64_t row,
                  const Operands& operands) const {
  double* const sums = workspace;
  if (!scoring.is_classifier()) {
    sums[0] += intercepts[0];
    return scoring.Write(sums, 0, {row, row + 1}, operands);
  }
  const int64_t count = std::ssize(classes);
  double* const q = sums + count * count;
  double* const votes = q + count * count;
  double* const scores = votes + count;
  std::fill(q, scores, 0);
  for (int64_t i = 0, pair = 0; i < count; ++i) {
    for (int64_t j = i + 1; j < count; ++j, ++pair) {
      const double margin = sums[i * (count - 1) + j - 1] +
                            sums[j * (count - 1) + i] + intercepts[pair];
      ++votes[margin > 0 ? i : j];
      if (platt_slopes.empty()) {
        scores[pair] = margin;
        continue;
      }
      const double i_wins = std::clamp(
          1 / (1 + std::exp(margin * platt_slopes[pair] + platt_offsets[pair])),
          1e-7, 1 - 1e-7);
      const double j_wins = 1 - i_wins;
      q[i * count + i] += j_wins * j_wins;
      q[j * count + j] += i_wins * i_wins;
      q[i * count + j] = q[j * count + i] = -i_wins * j_wins;
    }
  }
  if (!platt_slopes.empty()) CouplePairs(q, count, scores);
  scoring.Write(scores, 0, {row, row + 1}, operands,
                std::max_element(votes, votes + count) - votes);
}

absl::Status DistancesOp::Infer(InferContext& context) const {
  const Shape& a = context.shape(0);
  const Shape& b = context.shape(1);
  if (a.size() != 2 || b.size() != 2 || a[1] != b[1]) {
    return Invalid("the inputs have shapes ", ShapeString(a), " and ",
                   ShapeString(b), ", but must be matrices of one width");
  }
  return context.SetOutput(0, {a[0], b[0]});
}

void RegisterLinearModelOps(OpRegistry& registry) {
  registry.Add(kMlDomain, "LinearClassifier", ParseLinearClassifier);
  registry.Add(kMlDomain, "LinearRegressor", ParseLinearRegressor);
  registry.Add(kMlDomain, "SVMClassifier", ParseSvmClassifier);
  registry.Add(kMlDomain, "SVMRegressor", ParseSvmRegressor);
  registry.Add(kMicrosoftDomain, "CDist", ParseDistances,
               "a:T, b:T -> c:T; T=float|double");
}

}  // namespace ortolan
