#include "runtime/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/backend/kernel_table.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// y = softmax(scores) * values, where y starts as zeros.
void AverageValues(const std::vector<double>& scores, const double* values,
                   bool zero_if_masked, absl::Span<double> y) {
  if (std::all_of(scores.begin(), scores.end(),
                  [](double score) { return score == -INFINITY; })) {
    if (!zero_if_masked) std::fill(y.begin(), y.end(), NAN);
    return;
  }
  const double largest = *std::max_element(scores.begin(), scores.end());
  double sum = 0;
  for (double score : scores) {
    const double weight = std::exp(score - largest);
    sum += weight;
    for (double& element : y) element += weight * *values++;
  }
  for (double& element : y) element /= sum;
}

absl::Status RunAttention(const ScaledDotProductAttentionOp& op,
                          RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const AttentionGeometry g,
      op.Geometry(context.shape(0), context.shape(1), context.shape(2)));
  const std::vector<double> q = ReadAs<double>(context.input(0));
  const std::vector<double> k = ReadAs<double>(context.input(1));
  const std::vector<double> v = ReadAs<double>(context.input(2));
  const std::vector<double> mask = context.has_input(3)
                                       ? ReadAs<double>(context.input(3))
                                       : std::vector<double>{0};
  const Shape mask_strides = BroadcastStrides(
      context.has_input(3) ? context.shape(3) : Shape(), g.scores_shape());
  std::vector<double> y(context.output(0).size());
  std::vector<double> scores;
  for (int64_t row = 0; row < g.batch * g.heads * g.queries; ++row) {
    ABSL_RETURN_IF_ERROR(context.CheckCancelled());
    const int64_t query = row % g.queries;
    const int64_t head = row / g.queries % g.heads;
    const int64_t batch = row / g.queries / g.heads;
    const int64_t first_key = (batch * g.key_heads + g.KeyHead(head)) * g.keys;
    const IndexRange visible =
        op.VisibleKeys(query + op.Offset(context, batch), g.keys);
    scores.clear();
    for (int64_t key = visible.begin; key < visible.end; ++key) {
      double score = 0;
      for (int64_t i = 0; i < g.head_size; ++i)
        score +=
            q[row * g.head_size + i] * k[(first_key + key) * g.head_size + i];
      score *= g.scale;
      if (op.softcap > 0) score = op.softcap * std::tanh(score / op.softcap);
      scores.push_back(score +
                       mask[OffsetOf({batch, head, query, key}, mask_strides)]);
    }
    AverageValues(scores, v.data() + (first_key + visible.begin) * g.value_size,
                  op.zero_masked_rows,
                  absl::MakeSpan(y).subspan(row * g.value_size, g.value_size));
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

}  // namespace

void AddAttentionKernels(KernelTable& table) { table.Add(RunAttention); }

}  // namespace ortolan::reference
