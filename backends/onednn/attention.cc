#include "backends/onednn/attention.h"

#include <utility>

#include "runtime/ops/products.h"

namespace ortolan::onednn {
namespace {

struct View {
  Shape shape;
  Shape strides;
};

absl::StatusOr<View> Transposed(const Shape& shape, const Shape& permutation) {
  if (permutation.empty()) return View{shape, ContiguousStrides(shape)};
  if (permutation.size() != shape.size())
    return Invalid("permutation ", ShapeString(permutation),
                   " does not suit shape ", ShapeString(shape));
  return View{Permute(shape, permutation),
              Permute(ContiguousStrides(shape), permutation)};
}

// Broadcasts the view to [batch..., rows, columns].
AttentionOperand Spread(const View& view, size_t batch_rank) {
  Shape strides(batch_rank + 2, 0);
  for (size_t i = 1; i <= view.shape.size(); ++i) {
    if (view.shape[view.shape.size() - i] != 1)
      strides[strides.size() - i] = view.strides[view.shape.size() - i];
  }
  return {Shape(strides.begin(), strides.end() - 2), strides[batch_rank],
          strides.back()};
}

// Gives the result's shape before it is permuted.
absl::StatusOr<Shape> SizeAsProducts(const View& q, const View& k,
                                     const View& v, ShapeView mask,
                                     AttentionProblem& problem) {
  ABSL_ASSIGN_OR_RETURN(const MatMulGeometry first,
                        MatMulOp::Geometry(q.shape, k.shape));
  ABSL_ASSIGN_OR_RETURN(const Shape scores,
                        BroadcastShapes(first.output, mask));
  ABSL_RETURN_IF_ERROR(CheckShape(scores));
  ABSL_ASSIGN_OR_RETURN(MatMulGeometry second,
                        MatMulOp::Geometry(scores, v.shape));
  problem = {.batch = second.batch,
             .queries = second.m,
             .keys = second.k,
             .head_size = first.k,
             .value_size = second.n};
  return std::move(second.output);
}

}  // namespace

absl::StatusOr<AttentionProblem> AttentionProblem::Of(
    const FusedAttentionOp& op, const Operands& operands) {
  ABSL_ASSIGN_OR_RETURN(
      const View q, Transposed(operands.shape(0), op.input_permutations[0]));
  ABSL_ASSIGN_OR_RETURN(
      const View k, Transposed(operands.shape(1), op.input_permutations[1]));
  ABSL_ASSIGN_OR_RETURN(
      const View v, Transposed(operands.shape(2), op.input_permutations[2]));
  const Shape mask = operands.has_input(3) ? operands.shape(3) : Shape();
  AttentionProblem problem;
  Shape result;
  int64_t key_heads = 0;
  if (op.from_products) {
    ABSL_ASSIGN_OR_RETURN(result, SizeAsProducts(q, k, v, mask, problem));
    problem.scale = op.core.scale.value_or(1);
  } else {
    ABSL_ASSIGN_OR_RETURN(const AttentionGeometry g,
                          op.core.Geometry(q.shape, k.shape, v.shape));
    ABSL_RETURN_IF_ERROR(ScaledDotProductAttentionOp::CheckMasks(g, operands));
    problem = {.batch = {g.batch, g.heads},
               .queries = g.queries,
               .keys = g.keys,
               .head_size = g.head_size,
               .value_size = g.value_size,
               .scale = g.scale};
    result = g.output_shape();
    key_heads = g.key_heads;
  }
  ABSL_RETURN_IF_ERROR(CheckShape(result));

  ABSL_ASSIGN_OR_RETURN(const View stored,
                        Transposed(result, op.output_permutation));
  problem.output_shape = stored.shape;
  View output = {result, ContiguousStrides(stored.shape)};
  for (size_t i = 0; i < op.output_permutation.size(); ++i)
    output.strides[op.output_permutation[i]] =
        NumElements(ShapeView(stored.shape).subspan(i + 1));

  const size_t rank = problem.batch.size();
  problem.q = Spread(q, rank);
  problem.k = Spread(k, rank);
  problem.v = Spread(v, rank);
  problem.mask = Spread({mask, ContiguousStrides(mask)}, rank);
  problem.output = Spread(output, rank);
  if (op.from_products)
    std::swap(problem.k.row_stride, problem.k.column_stride);
  if (key_heads > 0) {
    // The heads become [key heads, those that share one].
    const int64_t sharing = problem.batch[1] / key_heads;
    problem.batch = {problem.batch[0], key_heads, sharing};
    for (AttentionOperand* operand : {&problem.k, &problem.v})
      operand->batch_strides.push_back(0);
    for (AttentionOperand* operand :
         {&problem.q, &problem.mask, &problem.output}) {
      operand->batch_strides.insert(operand->batch_strides.begin() + 1,
                                    operand->batch_strides[1] * sharing);
    }
  }
  return problem;
}

absl::Status FusedAttentionOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const AttentionProblem problem,
                        AttentionProblem::Of(*this, context));
  return context.SetOutput(0, problem.output_shape);
}

}  // namespace ortolan::onednn
