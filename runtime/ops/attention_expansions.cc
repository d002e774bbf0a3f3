#include "runtime/ops/attention_expansions.h"

#include <cmath>
#include <string>
#include <vector>

#include "runtime/ops/attention_parts.h"
#include "runtime/ops/expansion.h"

namespace ortolan {
namespace {

// The operands and attributes of a ScaledDotProductAttentionOp, gathered step
// by step.
class Attention {
 public:
  explicit Attention(ParseContext& context)
      : context_(context), graph_(context) {
    attributes["softcap"] = context.Float("softcap", 0);
    if (const float scale = context.Float("scale", 0);
        context.Has("scale") &&
        (scale != 0 || context.node().domain != kMicrosoftDomain))
      attributes["scale"] = scale;
  }

  // Puts the past, if any, before the keys and values, and the queries after
  // it.
  void Prepend(ValueId past_keys, ValueId past_values) {
    if ((past_keys == kNoValue) != (past_values == kNoValue))
      context_.Fail(
          Invalid("past keys and past values must be given together"));
    if (past_keys == kNoValue) return;
    k = graph_.Concat({past_keys, k}, 2);
    v = graph_.Concat({past_values, v}, 2);
    offsets = graph_.Dim(past_keys, 2);
  }

  void AddMask(ValueId addend) {
    mask = graph_.Add(mask, graph_.Cast(addend, graph_.TypeOf(q)));
  }

  void AddBooleanMask(ValueId visible) {
    AddMask(graph_.Emit(
        "Where", {visible, graph_.Scalar(0, q), graph_.Scalar(-INFINITY, q)}));
  }

  // In one of PaddingMaskOp's forms, or kNoValue.
  void AddPaddingMask(ValueId padding) {
    if (padding == kNoValue) return;
    AddMask(graph_.Internal(
        "PaddingMask", {padding, k},
        {{"masked_value", context_.Float("mask_filter_value", -10000)}}));
  }

  // Hides the keys that lie beyond the end of the mask so far.
  void ExtendMask() {
    if (mask == kNoValue) return;
    const ValueId zero = graph_.Ints({0});
    const ValueId missing = graph_.Emit(
        "Max",
        {graph_.Emit("Sub", {graph_.Dim(k, 2), graph_.Dim(mask, -1)}), zero});
    mask = graph_.Emit("Pad", {mask, graph_.Concat({zero, missing}, 0),
                               graph_.Scalar(-INFINITY, q), graph_.Ints({-1})});
  }

  ValueId Result() {
    return graph_.Internal("ScaledDotProductAttention", Inputs(), attributes);
  }

  ValueId Scores(int64_t stage) {
    Attributes with_stage = attributes;
    with_stage["stage"] = stage;
    return graph_.Internal("AttentionScores", Inputs(), with_stage);
  }

  ValueId q = kNoValue;
  ValueId k = kNoValue;
  ValueId v = kNoValue;
  ValueId mask = kNoValue;
  ValueId offsets = kNoValue;
  Attributes attributes;

 private:
  std::vector<ValueId> Inputs() {
    return {q, k, graph_.Cast(v, graph_.TypeOf(q)), mask, offsets};
  }

  ParseContext& context_;
  Expansion graph_;
};

// For an input that is known to be [batch, sequence, heads * size].
ValueId SplitHeads(Expansion& graph, ValueId x, int64_t heads) {
  return graph.Transpose(graph.Reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3});
}

ValueId MergeHeads(Expansion& graph, ValueId x) {
  return graph.Reshape(graph.Transpose(x, {0, 2, 1, 3}), {0, 0, -1});
}

// For an input that may have been split already.
ValueId EnsureHeads(Expansion& graph, ValueId x, int64_t heads) {
  return graph.Internal("SplitHeads", {x}, {{"heads", heads}});
}

// Three parts of `axis`, equal if `sizes` is empty. Omitted parts of kNoValue.
std::vector<ValueId> SplitInThree(ParseContext& context, ValueId x,
                                  int64_t axis,
                                  const std::vector<int64_t>& sizes) {
  if (x == kNoValue) return {kNoValue, kNoValue, kNoValue};
  if (sizes.empty())
    return context.EmitMany("Split", {x}, 3,
                            {{"axis", axis}, {"num_outputs", int64_t{3}}});
  return context.EmitMany("Split", {x, Expansion(context).Ints(sizes)}, 3,
                          {{"axis", axis}});
}

int64_t HeadCount(ParseContext& context, std::string_view name) {
  const int64_t heads = context.Int(name);
  if (heads >= 1 && heads <= kMaxElements) return heads;
  context.Fail(Invalid(name, " is ", heads, ", which is no number of heads"));
  return 1;
}

absl::StatusOr<OpPtr> ExpandStandardAttention(ParseContext& context) {
  Expansion graph(context);
  Attention attention(context);
  const bool packed = context.Has("q_num_heads");
  auto with_heads = [&](int input, std::string_view count) {
    return context.Has(count)
               ? EnsureHeads(graph, context.input(input), context.Int(count))
               : context.input(input);
  };
  attention.q = with_heads(0, "q_num_heads");
  attention.k = with_heads(1, "kv_num_heads");
  attention.v = with_heads(2, "kv_num_heads");
  attention.Prepend(context.input(4), context.input(5));
  attention.attributes["causal"] = context.Int("is_causal", 0);
  attention.attributes["zero_masked_rows"] = int64_t{1};
  if (context.element_type(3) == DataType::kBool) {
    attention.AddBooleanMask(context.input(3));
  } else {
    attention.AddMask(context.input(3));
  }
  if (context.opset() >= 24) attention.ExtendMask();
  if (context.has_input(6)) {
    attention.AddBooleanMask(
        graph.Emit("Less", {graph.Iota(graph.Dim(attention.k, 2)),
                            graph.Reshape(context.input(6), {-1, 1, 1, 1})}));
  }
  context.BindOutput(1, attention.k);
  context.BindOutput(2, attention.v);
  if (context.has_output(3))
    context.BindOutput(3,
                       attention.Scores(context.Int("qk_matmul_output_mode")));
  const ValueId result = attention.Result();
  return graph.Finish(
      packed ? graph.Internal("MergeHeads", {result, context.input(0)})
             : result);
}

absl::StatusOr<OpPtr> ExpandFlexAttention(ParseContext& context) {
  Expansion graph(context);
  Attention attention(context);
  const DataType type = context.element_type(0);
  const DataType wide = type == DataType::kDouble ? type : DataType::kFloat;
  const DataType precision = context.Type("softmax_precision", wide);
  attention.q = graph.Cast(context.input(0), wide);
  attention.k = graph.Cast(context.input(1), wide);
  attention.v = graph.Cast(context.input(2), wide);
  if (!context.Has("score_mod") && !context.Has("prob_mod"))
    return graph.Finish(graph.Cast(attention.Result(), type));

  auto modify = [&](ValueId x, std::string_view name) {
    return context.Has(name)
               ? graph.Internal("Apply", {x}, {{"body", *context.Find(name)}})
               : x;
  };
  const ValueId scores = modify(
      graph.Cast(attention.Scores(AttentionScoresOp::kScaled), precision),
      "score_mod");
  const ValueId weights =
      graph.Cast(modify(graph.Emit("Softmax", {scores}), "prob_mod"), wide);
  // The heads that share a value become rows of one matrix.
  const ValueId grouped = graph.Concat(
      {graph.Ints({0}), graph.Dim(attention.v, 1), graph.Ints({-1, 0})}, 0);
  const ValueId product = graph.Emit(
      "MatMul", {graph.Emit("Reshape", {weights, grouped}), attention.v});
  const ValueId ungrouped = graph.Concat(
      {graph.Ints({0}), graph.Dim(attention.q, 1), graph.Ints({-1, 0})}, 0);
  return graph.Finish(
      graph.Cast(graph.Emit("Reshape", {product, ungrouped}), type));
}

// What Attention and QAttention do with their three projections.
absl::StatusOr<OpPtr> AttendProjections(ParseContext& context,
                                        const std::vector<ValueId>& projections,
                                        ValueId mask_index, ValueId past,
                                        ValueId bias) {
  for (std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (context.Bool(name)) return Unsupported(name, " is not supported");
  }
  Expansion graph(context);
  Attention attention(context);
  const int64_t heads = HeadCount(context, "num_heads");
  attention.q = SplitHeads(graph, projections[0], heads);
  attention.k = SplitHeads(graph, projections[1], heads);
  attention.v = SplitHeads(graph, projections[2], heads);
  if (past != kNoValue)
    attention.Prepend(graph.Emit("Gather", {past, graph.Int(0)}),
                      graph.Emit("Gather", {past, graph.Int(1)}));
  attention.attributes["causal"] = context.Int("unidirectional", 0);
  attention.AddPaddingMask(mask_index);
  attention.AddMask(bias);
  if (context.has_output(1))
    context.BindOutput(1, graph.Concat({graph.Unsqueeze(attention.k, {0}),
                                        graph.Unsqueeze(attention.v, {0})},
                                       0));
  return graph.Finish(MergeHeads(graph, attention.Result()));
}

absl::StatusOr<OpPtr> ExpandMicrosoftAttention(ParseContext& context) {
  Expansion graph(context);
  const std::vector<int64_t> sizes = context.Ints("qkv_hidden_sizes");
  const std::vector<ValueId> weights =
      SplitInThree(context, context.input(1), 1, sizes);
  const std::vector<ValueId> biases =
      SplitInThree(context, context.input(2), 0, sizes);
  std::vector<ValueId> projections;
  for (int i = 0; i < 3; ++i) {
    projections.push_back(graph.Add(
        graph.Emit("MatMul", {context.input(0), weights[i]}), biases[i]));
  }
  return AttendProjections(context, projections, context.input(3),
                           context.input(4), context.input(5));
}

absl::StatusOr<OpPtr> ExpandQuantizedAttention(ParseContext& context) {
  const ValueId packed = context.Emit(
      "com.microsoft:MatMulIntegerToFloat",
      {context.input(0), context.input(1), context.input(3), context.input(4),
       context.input(6), context.input(7), context.input(2)});
  return AttendProjections(context, SplitInThree(context, packed, 2, {}),
                           context.input(5), context.input(8), kNoValue);
}

absl::StatusOr<OpPtr> ExpandMultiHeadAttention(ParseContext& context) {
  if (!context.has_input(1) || !context.has_input(2))
    return Unsupported("packed queries, keys and values are not supported");
  if (context.has_input(8) || context.has_input(9))
    return Unsupported(
        "past_sequence_length and cache_indirection are not supported");
  Expansion graph(context);
  Attention attention(context);
  const int64_t heads = HeadCount(context, "num_heads");
  ValueId query = context.input(0);
  ValueId key = context.input(1);
  ValueId value = context.input(2);
  if (const ValueId bias = context.input(3); bias != kNoValue) {
    const ValueId size = graph.Dim(query, -1);
    const ValueId rest =
        graph.Emit("Sub", {graph.Dim(bias, 0), graph.Add(size, size)});
    const std::vector<ValueId> parts = context.EmitMany(
        "Split", {bias, graph.Concat({size, size, rest}, 0)}, 3, {});
    // Keys and values that come split into heads have had their bias already.
    const ValueId packed = graph.Emit(
        "Equal", {graph.Dim(graph.Emit("Shape", {key}), 0), graph.Int(3)});
    auto add_bias = [&](ValueId x, ValueId part) {
      const ValueId addend = graph.Emit(
          "Where",
          {packed, graph.Reshape(part, {heads, 1, -1}), graph.Scalar(0, part)});
      return graph.Add(EnsureHeads(graph, x, heads), addend);
    };
    query = graph.Add(query, parts[0]);
    attention.k = add_bias(key, parts[1]);
    attention.v = add_bias(value, parts[2]);
  } else {
    attention.k = EnsureHeads(graph, key, heads);
    attention.v = EnsureHeads(graph, value, heads);
  }
  attention.q = SplitHeads(graph, query, heads);
  attention.Prepend(context.input(6), context.input(7));
  attention.attributes["causal"] = context.Int("unidirectional", 0);
  attention.AddPaddingMask(context.input(4));
  attention.AddMask(context.input(5));
  context.BindOutput(1, attention.k);
  context.BindOutput(2, attention.v);
  if (context.has_output(3))
    context.BindOutput(3, attention.Scores(AttentionScoresOp::kMasked));
  return graph.Finish(MergeHeads(graph, attention.Result()));
}

// The query, the key and the value, each [batch, sequence, heads * size].
std::vector<ValueId> UnpackGroupedInputs(ParseContext& context, int64_t heads,
                                         int64_t key_heads) {
  if (context.has_input(1) || context.has_input(2))
    return {context.input(0), context.input(1), context.input(2)};
  Expansion graph(context);
  std::vector<ValueId> parts = SplitInThree(
      context,
      graph.Reshape(context.input(0), {0, 0, heads + 2 * key_heads, -1}), 2,
      {heads, key_heads, key_heads});
  for (ValueId& part : parts) part = graph.Reshape(part, {0, 0, -1});
  return parts;
}

absl::StatusOr<OpPtr> ExpandGroupQueryAttention(ParseContext& context) {
  Expansion graph(context);
  Attention attention(context);
  const int64_t heads = HeadCount(context, "num_heads");
  const int64_t key_heads = HeadCount(context, "kv_num_heads");
  std::vector<ValueId> inputs = UnpackGroupedInputs(context, heads, key_heads);

  // seqlens_k holds each sample's last position. A padded first prompt ends
  // early.
  const ValueId last =
      graph.Cast(graph.Reshape(context.input(5), {-1}), DataType::kInt64);
  const ValueId later_queries =
      graph.Emit("Sub", {graph.Dim(context.input(0), 1), graph.Int(1)});
  attention.offsets = graph.Emit(
      "Max", {graph.Emit("Sub", {last, later_queries}), graph.Int(0)});

  if (context.Bool("do_rotary")) {
    const ValueId positions =
        context.has_input(9) ? context.input(9) : attention.offsets;
    for (int i : {0, 1}) {
      inputs[i] =
          graph.Emit("RotaryEmbedding",
                     {inputs[i], context.input(7), context.input(8), positions},
                     {{"num_heads", i == 0 ? heads : key_heads},
                      {"interleaved", context.Int("rotary_interleaved", 0)}});
    }
  }
  auto append = [&](ValueId past, ValueId update) {
    return graph.Internal("AppendToCache",
                          {past, SplitHeads(graph, update, key_heads),
                           attention.offsets, context.input(6)});
  };
  attention.q = SplitHeads(graph, inputs[0], heads);
  attention.k = append(context.input(3), inputs[1]);
  attention.v = append(context.input(4), inputs[2]);
  attention.attributes["causal"] = int64_t{1};
  attention.attributes["window"] = context.Int("local_window_size", -1);
  attention.AddMask(context.input(10));
  attention.ExtendMask();
  context.BindOutput(1, attention.k);
  context.BindOutput(2, attention.v);
  if (context.has_output(3)) return Unsupported("output_qk is not supported");

  ValueId result = attention.Result();
  if (context.has_input(11) || context.Int("smooth_softmax", 0) == 1) {
    // A sink is one more score in each row, with no value: it takes its share
    // away.
    ValueId margin = graph.Emit(
        "ReduceLogSumExp",
        {attention.Scores(AttentionScoresOp::kMasked), graph.Ints({-1})});
    if (context.has_input(11))
      margin = graph.Emit(
          "Sub", {margin, graph.Reshape(context.input(11), {heads, 1, 1})});
    result = graph.Emit("Mul", {result, graph.Emit("Sigmoid", {margin})});
  }
  return graph.Finish(MergeHeads(graph, result));
}

}  // namespace

void RegisterAttentionOps(OpRegistry& registry) {
  registry.Add("Attention", ExpandStandardAttention);
  registry.Add(kPreviewDomain, "FlexAttention", ExpandFlexAttention);
  registry.Add(kMicrosoftDomain, "Attention", ExpandMicrosoftAttention,
               "input:T, weights:T, bias?:T, mask_index?:int32, past?:T, "
               "attention_bias?:T, past_sequence_length?:int32 -> output:T, "
               "present?:T; T=float|float16|bfloat16");
  registry.Add(
      kMicrosoftDomain, "QAttention", ExpandQuantizedAttention,
      "input:A, weight:W, bias:T, input_scale:T, weight_scale:T, "
      "mask_index?:int32, input_zero_point?:A, weight_zero_point?:W, past?:T "
      "-> output:T, present?:T; A=int8|uint8; W=int8|uint8; T=float|float16");
  registry.Add(
      kMicrosoftDomain, "MultiHeadAttention", ExpandMultiHeadAttention,
      "query:T, key?:T, value?:T, bias?:T, key_padding_mask?:int32, "
      "attention_bias?:T, past_key?:T, past_value?:T, "
      "past_sequence_length?:int32, cache_indirection?:int32 -> output:T, "
      "present_key?:T, present_value?:T, qk?:T; T=float|float16|bfloat16");
  registry.Add(kMicrosoftDomain, "GroupQueryAttention",
               ExpandGroupQueryAttention,
               "query:T, key?:T, value?:T, past_key?:T, past_value?:T, "
               "seqlens_k:int32, total_sequence_length:int32, cos_cache?:T, "
               "sin_cache?:T, position_ids?:int64, attention_bias?:T, "
               "head_sink?:T -> output:T, present_key?:T, present_value?:T, "
               "output_qk?:T; T=float|float16|bfloat16");
}

}  // namespace ortolan
