#include "runtime/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/ops/attention_parts.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// One query's scores for the keys in `keys`.
struct ScoreRow {
  int64_t index = 0;
  // The row, in the key and the value, of this head's key 0.
  int64_t first_key = 0;
  IndexRange keys;
  std::vector<double> scores;
};

void Softmax(bool zero_if_masked, std::vector<double>& scores) {
  if (std::ranges::all_of(scores,
                          [](double score) { return score == -INFINITY; })) {
    std::ranges::fill(scores, zero_if_masked ? 0 : NAN);
    return;
  }
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - largest);
  for (double& score : scores) score /= sum;
}

absl::Status ForEachRow(const ScaledDotProductAttentionOp& op,
                        const AttentionGeometry& g,
                        AttentionScoresOp::Stage stage,
                        const RunContext& context,
                        absl::FunctionRef<void(const ScoreRow&)> consume) {
  const bool masked = stage >= AttentionScoresOp::kMasked;
  const bool has_mask = masked && context.has_input(3);
  const std::vector<double> q = ReadAs<double>(context.input(0));
  const std::vector<double> k = ReadAs<double>(context.input(1));
  const std::vector<double> mask =
      has_mask ? ReadAs<double>(context.input(3)) : std::vector<double>{0};
  const Shape mask_strides =
      BroadcastStrides(has_mask ? context.shape(3) : Shape(), g.scores_shape());
  for (ScoreRow row; row.index < g.batch * g.heads * g.queries; ++row.index) {
    ABSL_RETURN_IF_ERROR(context.CheckCancelled());
    const int64_t query = row.index % g.queries;
    const int64_t head = row.index / g.queries % g.heads;
    const int64_t batch = row.index / g.queries / g.heads;
    row.first_key = (batch * g.key_heads + g.KeyHead(head)) * g.keys;
    row.keys = masked
                   ? op.VisibleKeys(query + op.Offset(context, batch), g.keys)
                   : IndexRange{0, g.keys};
    row.scores.clear();
    const double* x = q.data() + row.index * g.head_size;
    for (int64_t key = row.keys.begin; key < row.keys.end; ++key) {
      double score =
          g.scale * std::inner_product(
                        x, x + g.head_size,
                        k.data() + (row.first_key + key) * g.head_size, 0.0);
      if (stage >= AttentionScoresOp::kCapped && op.softcap > 0)
        score = op.softcap * std::tanh(score / op.softcap);
      row.scores.push_back(
          score + mask[OffsetOf({batch, head, query, key}, mask_strides)]);
    }
    if (stage == AttentionScoresOp::kProbabilities)
      Softmax(op.zero_masked_rows, row.scores);
    consume(row);
  }
  return absl::OkStatus();
}

absl::Status RunAttention(const ScaledDotProductAttentionOp& op,
                          RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const AttentionGeometry g,
      op.Geometry(context.shape(0), context.shape(1), context.shape(2)));
  const std::vector<double> v = ReadAs<double>(context.input(2));
  std::vector<double> y(context.output(0).size());
  ABSL_RETURN_IF_ERROR(ForEachRow(
      op, g, AttentionScoresOp::kProbabilities, context,
      [&](const ScoreRow& row) {
        const absl::Span<double> result =
            absl::MakeSpan(y).subspan(row.index * g.value_size, g.value_size);
        if (row.scores.empty() && !op.zero_masked_rows)
          std::ranges::fill(result, NAN);
        const double* value =
            v.data() + (row.first_key + row.keys.begin) * g.value_size;
        for (double weight : row.scores) {
          for (double& element : result) element += weight * *value++;
        }
      }));
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

absl::Status RunScores(const AttentionScoresOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const AttentionGeometry g,
      op.attention.Geometry(context.shape(0), context.shape(1),
                            context.shape(2)));
  std::vector<double> y(
      context.output(0).size(),
      op.stage == AttentionScoresOp::kProbabilities ? 0 : -INFINITY);
  ABSL_RETURN_IF_ERROR(
      ForEachRow(op.attention, g, op.stage, context, [&](const ScoreRow& row) {
        std::ranges::copy(row.scores,
                          y.begin() + row.index * g.keys + row.keys.begin);
      }));
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

}  // namespace

void AddAttentionKernels(KernelTable& table) {
  table.Add(RunAttention);
  table.Add(RunScores);
}

}  // namespace ortolan::reference
