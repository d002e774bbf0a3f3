#include "runtime/ops/attention_parts.h"

#include <algorithm>

#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::StatusOr<int64_t> HeadSize(ShapeView packed, int64_t heads) {
  if (packed.size() != 3 || heads < 1 || packed[2] % heads != 0)
    return Invalid("cannot split an input of shape ", ShapeString(packed),
                   " into ", heads, " heads");
  return packed[2] / heads;
}

ScaledDotProductAttentionOp ParseCoreAttributes(ParseContext& context) {
  ScaledDotProductAttentionOp op;
  if (context.Has("scale")) op.scale = context.Float("scale");
  op.softcap = context.Float("softcap", 0);
  op.causal = context.Bool("causal");
  op.window = std::clamp<int64_t>(context.Int("window", 0), 0, kMaxElements);
  op.zero_masked_rows = context.Bool("zero_masked_rows");
  return op;
}

absl::StatusOr<OpPtr> ParseScores(ParseContext& context) {
  AttentionScoresOp op;
  op.attention = ParseCoreAttributes(context);
  const int64_t stage = context.Int("stage");
  if (stage < 0 || stage > AttentionScoresOp::kProbabilities)
    return Invalid("there is no mode ", stage, " for the scores");
  op.stage = static_cast<AttentionScoresOp::Stage>(stage);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseSplitHeads(ParseContext& context) {
  SplitHeadsOp op;
  op.heads = context.Int("heads");
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParsePaddingMask(ParseContext& context) {
  PaddingMaskOp op;
  op.masked_value = context.Float("masked_value");
  return MakeOp(op);
}

RotaryEmbeddingOp ParseRotaryAttributes(ParseContext& context) {
  RotaryEmbeddingOp op;
  op.heads = context.Int("num_heads", 0);
  op.rotated_size = context.Int("rotary_embedding_dim", 0);
  op.interleaved = context.Bool("interleaved");
  return op;
}

absl::StatusOr<OpPtr> ParseMicrosoftRotary(ParseContext& context) {
  const ValueId positions = context.input(1);
  context.SetInput(1, context.input(2));
  context.SetInput(2, context.input(3));
  context.SetInput(3, positions);
  return MakeOp(ParseRotaryAttributes(context));
}

absl::StatusOr<OpPtr> ParseLinearAttention(ParseContext& context) {
  LinearAttentionOp op;
  op.heads = context.Int("q_num_heads");
  op.key_heads = context.Int("kv_num_heads");
  op.scale = context.Float("scale", 0);
  if (op.key_heads < 1 || op.heads < 1 || op.heads % op.key_heads != 0)
    return Invalid("q_num_heads must be a positive multiple of kv_num_heads");
  const int rule = context.Choice("update_rule",
                                  {"linear", "gated", "delta", "gated_delta"});
  if (context.has_input(4) != (rule % 2 == 1))
    return Invalid(
        "decay must be given for the gated update rules, and only for them");
  if (context.has_input(5) != (rule >= 2))
    return Invalid(
        "beta must be given for the delta update rules, and only for them");
  context.SetOutputType(1, context.element_type(context.has_input(3) ? 3 : 0));
  return MakeOp(op);
}

}  // namespace

absl::Status AttentionScoresOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(
      const AttentionGeometry geometry,
      attention.Geometry(context.shape(0), context.shape(1), context.shape(2)));
  ABSL_RETURN_IF_ERROR(attention.CheckMasks(geometry, context));
  return context.SetOutput(0, geometry.scores_shape());
}

absl::Status SplitHeadsOp::Infer(InferContext& context) const {
  const Shape& x = context.shape(0);
  if (x.size() == 4) return context.SetOutput(0, x);
  ABSL_ASSIGN_OR_RETURN(const int64_t size, HeadSize(x, heads));
  return context.SetOutput(0, {x[0], heads, x[1], size});
}

absl::Status MergeHeadsOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 0, "x", 4));
  const Shape& x = context.shape(0);
  return context.SetOutput(
      0, context.rank(1) == 4 ? x : Shape{x[0], x[2], x[1] * x[3]});
}

absl::Status PaddingMaskOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 1, "key", 4));
  const Shape& mask = context.shape(0);
  const int64_t batch = context.shape(1)[0];
  if (mask == Shape{batch} || mask == Shape{2 * batch})
    return context.SetOutput(0, {batch, 1, 1, context.shape(1)[2]});
  if (mask.size() == 2) return context.SetOutput(0, {mask[0], 1, 1, mask[1]});
  if (mask.size() == 3)
    return context.SetOutput(0, {mask[0], 1, mask[1], mask[2]});
  return Invalid("the mask has shape ", ShapeString(mask),
                 ", but must be [batch], [2*batch], [batch,keys] or "
                 "[batch,queries,keys] for a batch of ",
                 batch);
}

absl::Status AppendToCacheOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 0, "past", 4));
  ABSL_RETURN_IF_ERROR(ExpectRank(context, 1, "update", 4));
  Shape shape = context.shape(1);
  shape[2] = context.has_input(0) ? context.shape(0)[2] : 0;
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 0, "past", shape));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 2, "seqlens_k", shape[0]));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, 3, "total_sequence_length", 1));
  shape[2] = std::max<int64_t>(shape[2], *context.input(3).data<int32_t>());
  return context.SetOutput(0, shape);
}

absl::StatusOr<RotaryEmbeddingOp::Geometry> RotaryEmbeddingOp::Measure(
    const Operands& operands) const {
  ABSL_RETURN_IF_ERROR(
      ExpectRank(operands, 1, "cos_cache", operands.has_input(3) ? 2 : 3));
  const Shape& x = operands.shape(0);
  const int64_t columns = operands.shape(1).back();
  Geometry g;
  if (x.size() == 4) {
    g = {x[0], x[1], x[2], x[3]};
  } else {
    const int64_t count = heads == 0 && x.size() == 3 && columns > 0
                              ? x[2] / (2 * columns)
                              : heads;
    ABSL_ASSIGN_OR_RETURN(const int64_t size, HeadSize(x, count));
    g = {x[0], count, x[1], size};
  }
  g.pairs = rotated_size == 0 ? columns : rotated_size / 2;
  if (g.pairs < 0 || g.pairs > columns || 2 * g.pairs > g.head_size) {
    return Invalid("cannot rotate ", g.pairs, " pairs in heads of size ",
                   g.head_size, " with a cos_cache of shape ",
                   ShapeString(operands.shape(1)));
  }
  return g;
}

absl::Status RotaryEmbeddingOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Geometry g, Measure(context));
  const Shape& table = context.shape(1);
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 2, "sin_cache", table));
  if (!context.has_input(3)) {
    ABSL_RETURN_IF_ERROR(
        ExpectShape(context, 1, "cos_cache",
                    {table[0] == 1 ? 1 : g.batch, g.sequence, table[2]}));
  } else if (context.rank(3) < 2) {
    ABSL_RETURN_IF_ERROR(
        ExpectBroadcast(context, 3, "position_ids", {g.batch}));
  } else {
    ABSL_RETURN_IF_ERROR(
        ExpectShape(context, 3, "position_ids",
                    {context.shape(3)[0] == 1 ? 1 : g.batch, g.sequence}));
  }
  return context.SetOutput(0, context.shape(0));
}

absl::Status LinearAttentionOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const int64_t key_size,
                        HeadSize(context.shape(0), heads));
  ABSL_ASSIGN_OR_RETURN(const int64_t value_size,
                        HeadSize(context.shape(2), key_heads));
  const int64_t batch = context.shape(0)[0];
  const int64_t steps = context.shape(0)[1];
  const Shape state = {batch, key_heads, key_size, value_size};
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 1, "key", {batch, steps, key_heads * key_size}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, 2, "value", {batch, steps, key_heads * value_size}));
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 3, "past_state", state));
  if (!ExpectShape(context, 4, "decay", {batch, steps, key_heads}).ok())
    ABSL_RETURN_IF_ERROR(ExpectShape(context, 4, "decay", context.shape(1)));
  if (!ExpectShape(context, 5, "beta", {batch, steps, 1}).ok())
    ABSL_RETURN_IF_ERROR(
        ExpectShape(context, 5, "beta", {batch, steps, key_heads}));
  ABSL_RETURN_IF_ERROR(context.SetOutput(1, state));
  return context.SetOutput(0, {batch, steps, SaturatingMul(heads, value_size)});
}

void RegisterAttentionPartOps(OpRegistry& registry) {
  auto add = [&](std::string_view domain, std::string_view name,
                 ParseFunction parse, std::string_view operands) {
    registry.Add(domain, name, std::move(parse),
                 absl::StrCat(operands, "; T=float|double|float16|bfloat16"));
  };
  constexpr std::string_view kCore =
      "q:T, k:T, v:T, mask?:T, offsets?:int64 -> y:T";
  add(
      kInternalDomain, "ScaledDotProductAttention",
      [](ParseContext& context) {
        return MakeOp(ParseCoreAttributes(context));
      },
      kCore);
  add(kInternalDomain, "AttentionScores", ParseScores, kCore);
  add(kInternalDomain, "SplitHeads", ParseSplitHeads, "x:T -> y:T");
  add(
      kInternalDomain, "MergeHeads",
      [](ParseContext&) { return MakeOp(MergeHeadsOp()); },
      "x:T, original:T -> y:T");
  add(kInternalDomain, "PaddingMask", ParsePaddingMask,
      "mask:int32, k:T -> y:float");
  add(
      kInternalDomain, "AppendToCache",
      [](ParseContext&) { return MakeOp(AppendToCacheOp()); },
      "past?:T, update:T, lengths:int64, total:int32 -> present:T");
  registry.Add(kMicrosoftDomain, "RotaryEmbedding", ParseMicrosoftRotary,
               "x:T, position_ids:int64, cos_cache:T, sin_cache:T -> y:T; "
               "T=float|float16|bfloat16");
  registry.Add("RotaryEmbedding", [](ParseContext& context) {
    return MakeOp(ParseRotaryAttributes(context));
  });
  registry.Add("LinearAttention", ParseLinearAttention);
}

}  // namespace ortolan
