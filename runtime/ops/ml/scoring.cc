#include "runtime/ops/ml/scoring.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "absl/types/span.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {
namespace {

// Winitzki's approximation, which ONNX's reference and ONNX Runtime both use.
double Probit(double probability) {
  constexpr double kA = 0.147;
  const double x = 2 * probability - 1;
  const double log = std::log((1 - x) * (1 + x));
  const double offset = 2 / (std::numbers::pi * kA) + log / 2;
  return std::copysign(
      std::sqrt(2 * (std::sqrt(offset * offset - log / kA) - offset)), x);
}

template <typename Real>
void Softmax(absl::Span<Real> scores, bool keep_zeros) {
  const Real largest = *std::max_element(scores.begin(), scores.end());
  Real sum = 0;
  for (Real& score : scores) {
    score = keep_zeros && std::abs(score) <= Real{1e-7}
                ? 0
                : std::exp(score - largest);
    sum += score;
  }
  for (Real& score : scores)
    score = sum == 0 ? Real{1} / scores.size() : score / sum;
}

template <typename Real>
void Transform(PostTransform transform, absl::Span<Real> scores) {
  switch (transform) {
    case PostTransform::kNone:
      return;
    case PostTransform::kSoftmax:
    case PostTransform::kSoftmaxZero:
      return Softmax(scores, transform == PostTransform::kSoftmaxZero);
    case PostTransform::kLogistic:
      for (Real& score : scores) score = 1 / (1 + std::exp(-score));
      return;
    case PostTransform::kProbit:
      for (Real& score : scores) score = static_cast<Real>(Probit(score));
      return;
  }
}

template <typename Real>
int64_t Winner(const Scoring& scoring, const Real* raw) {
  if (scoring.raw_columns == 1)
    return scoring.labels.size() == 2 && raw[0] > scoring.threshold;
  int64_t winner = 0;
  Real best = raw[0];
  for (int64_t i = 1; i < scoring.raw_columns; ++i) {
    winner = raw[i] > best ? i : winner;
    best = std::max(best, raw[i]);
  }
  return winner;
}

}  // namespace

PostTransform ParsePostTransform(ParseContext& context) {
  return static_cast<PostTransform>(context.Choice(
      "post_transform",
      {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

absl::Status Scoring::Infer(InferContext& context) const {
  if (context.rank(0) != 1 && context.rank(0) != 2) {
    return Invalid("the input has shape ", ShapeString(context.shape(0)),
                   ", but must be [rows,features] or [features]");
  }
  const int64_t rows = SampleCount(context.input(0));
  if (is_classifier()) ABSL_RETURN_IF_ERROR(context.SetOutput(0, {rows}));
  return context.SetOutput(is_classifier(), {rows, columns()});
}

template <typename Real>
void Scoring::Write(Real* raw, int64_t raw_stride, IndexRange rows,
                    const Operands& operands, int64_t winner) const {
  if (is_classifier() && operands.has_output(0)) {
    const Tensor& output = operands.output(0);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t label =
          winner >= 0 ? winner
                      : Winner(*this, raw + (row - rows.begin) * raw_stride);
      if (labels.type() == DataType::kInt64) {
        output.mutable_data<int64_t>()[row] = labels.data<int64_t>()[label];
      } else {
        output.mutable_data<std::string>()[row] =
            labels.data<std::string>()[label];
      }
    }
  }
  if (!operands.has_output(is_classifier())) return;
  const Tensor& output = operands.output(is_classifier());
  const int64_t width = columns();
  for (int64_t row = rows.begin; row < rows.end; ++row, raw += raw_stride) {
    if (sign_only) raw[0] = raw[0] > 0 ? 1 : -1;
    Real pair[] = {pairing == Pairing::kComplement ? 1 - raw[0] : -raw[0],
                   raw[0]};
    Real* scores = pairing == Pairing::kNone ? raw : pair;
    Transform(transform, absl::MakeSpan(scores, width));
    for (int64_t i = 0; i < width; ++i) {
      if (output.type() == DataType::kDouble) {
        output.mutable_data<double>()[row * width + i] = scores[i];
      } else {
        output.mutable_data<float>()[row * width + i] =
            static_cast<float>(scores[i]);
      }
    }
  }
}

template void Scoring::Write(float*, int64_t, IndexRange, const Operands&,
                             int64_t) const;
template void Scoring::Write(double*, int64_t, IndexRange, const Operands&,
                             int64_t) const;

}  // namespace ortolan
