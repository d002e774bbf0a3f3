#include "runtime/ops/fused_expansions.h"

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "runtime/ops/expansion.h"

namespace ortolan {
namespace {

// Those of `names` that the node has.
Attributes CopyAttributes(const ParseContext& context,
                          absl::Span<const std::string_view> names) {
  Attributes attributes;
  for (std::string_view name : names) {
    if (context.Has(name)) attributes.emplace(name, *context.Find(name));
  }
  return attributes;
}

ParseFunction GeluExpander(std::string approximation) {
  return [approximation](ParseContext& context) {
    Expansion graph(context);
    return graph.Finish(
        graph.Emit("Gelu", {graph.Add(context.input(0), context.input(1))},
                   {{"approximate", approximation}}));
  };
}

absl::StatusOr<OpPtr> ExpandQuickGelu(ParseContext& context) {
  Expansion graph(context);
  return graph.Finish(graph.Emit("Swish", {context.input(0)},
                                 {{"alpha", context.Float("alpha", 1.702f)}}));
}

absl::StatusOr<OpPtr> ExpandFusedMatMul(ParseContext& context) {
  Expansion graph(context);
  auto term = [&](std::string_view operand, char row, char column) {
    if (context.Bool(absl::StrCat("trans", operand))) std::swap(row, column);
    return context.Bool(absl::StrCat("transBatch", operand))
               ? std::string{row, '.', '.', '.', column}
               : std::string{'.', '.', '.', row, column};
  };
  const std::string equation =
      absl::StrCat(term("A", 'm', 'k'), ",", term("B", 'k', 'n'), "->...mn");
  const ValueId a = context.input(0);
  const ValueId b = context.input(1);
  const Tensor* weights = context.constant_input(1);
  ValueId product = kNoValue;
  if (equation == "...mk,...kn->...mn") {
    product = graph.Emit("MatMul", {a, b});
  } else if (equation == "...mk,...nk->...mn" && weights != nullptr &&
             weights->rank() == 2) {
    product = graph.Emit("MatMul", {a, graph.Transpose(b, {1, 0})});
  } else {
    product = graph.Emit("Einsum", {a, b}, {{"equation", equation}});
  }
  return graph.Finish(graph.Scale(product, context.Float("alpha", 1)));
}

absl::StatusOr<OpPtr> FinishWithActivation(ParseContext& context, ValueId x,
                                           Attributes parameters) {
  static constexpr std::string_view kActivations[] = {
      "Elu",      "HardSigmoid", "HardSwish",      "LeakyRelu",
      "Relu",     "Selu",        "Sigmoid",        "Softplus",
      "Softsign", "Tanh",        "ThresholdedRelu"};
  Expansion graph(context);
  const std::string name = context.String("activation", "");
  if (name.empty()) return graph.Finish(x);
  if (!absl::c_linear_search(kActivations, name))
    return Unsupported("the activation \"", name, "\" is not supported");
  return graph.Finish(graph.Emit(name, {x}, std::move(parameters)));
}

absl::StatusOr<OpPtr> ExpandFusedGemm(ParseContext& context) {
  const ValueId product = context.Emit(
      "Gemm", {context.input(0), context.input(1), context.input(2)},
      CopyAttributes(context, {"alpha", "beta", "transA", "transB"}));
  Attributes parameters;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    if (const Attribute* value =
            context.Find(absl::StrCat("activation_", name)))
      parameters[name] = *value;
  }
  return FinishWithActivation(context, product, parameters);
}

absl::StatusOr<OpPtr> ExpandFusedConv(ParseContext& context) {
  Expansion graph(context);
  const ValueId convolved =
      graph.Emit("Conv", {context.input(0), context.input(1), context.input(2)},
                 CopyAttributes(context, {"auto_pad", "dilations", "group",
                                          "kernel_shape", "pads", "strides"}));
  const ValueId sum = graph.Add(convolved, context.input(3));
  const std::vector<float> values = context.Floats("activation_params");
  if (context.String("activation", "") == "Clip") {
    if (values.size() != 2)
      return Invalid("activation_params must hold the two bounds of Clip");
    return graph.Finish(graph.Emit("Clip", {sum, graph.Scalar(values[0], sum),
                                            graph.Scalar(values[1], sum)}));
  }
  Attributes parameters;
  if (!values.empty()) parameters["alpha"] = values[0];
  if (values.size() > 1) parameters["beta"] = values[1];
  return FinishWithActivation(context, sum, parameters);
}

ParseFunction SkipLayerNormExpander(bool rms) {
  return [rms](ParseContext& context) {
    Expansion graph(context);
    // The bias goes first, to join the product that usually makes the input.
    const ValueId sum =
        graph.Add(graph.Add(context.input(0), context.input(rms ? 3 : 4)),
                  context.input(1));
    const Attributes attributes = {
        {"epsilon", context.Float("epsilon", 1e-12f)}};
    const bool statistics = context.has_output(1) || context.has_output(2);
    const std::vector<ValueId> inputs = {sum, context.input(2),
                                         rms ? kNoValue : context.input(3)};
    const std::vector<ValueId> outputs =
        rms && statistics
            ? graph.InternalMany("RmsNormalization", inputs, 3, attributes)
            : context.EmitMany(rms ? "RMSNormalization" : "LayerNormalization",
                               inputs, statistics ? 3 : 1, attributes);
    for (int i = 0; i < std::ssize(outputs); ++i)
      context.BindOutput(i, outputs[i]);
    context.BindOutput(3, sum);
    return Expanded();
  };
}

absl::StatusOr<OpPtr> ExpandEmbedLayerNorm(ParseContext& context) {
  Expansion graph(context);
  const ValueId tokens = context.input(0);
  const ValueId positions = context.has_input(8)
                                ? context.input(8)
                                : graph.Iota(graph.Dim(tokens, 1));
  ValueId sum = graph.Add(graph.Emit("Gather", {context.input(2), tokens}),
                          graph.Emit("Gather", {context.input(3), positions}));
  if (context.has_input(1))
    sum = graph.Add(sum,
                    graph.Emit("Gather", {context.input(4), context.input(1)}));
  if (context.has_output(1) && context.has_input(7)) {
    const ValueId kept = graph.Cast(
        graph.Emit("Equal", {context.input(7), graph.Scalar(1, tokens)}),
        DataType::kInt32);
    context.BindOutput(1, graph.Emit("ReduceSum", {kept, graph.Ints({1})},
                                     {{"keepdims", int64_t{0}}}));
  } else if (context.has_output(1)) {
    context.BindOutput(1, graph.Emit("Expand", {graph.Scalar(0, tokens),
                                                graph.Dim(tokens, 0)}));
  }
  context.BindOutput(2, sum);
  return graph.Finish(graph.Emit(
      "LayerNormalization", {sum, context.input(5), context.input(6)},
      {{"epsilon", context.Float("epsilon", 1e-12f)}}));
}

absl::StatusOr<OpPtr> ExpandCausalConv(ParseContext& context) {
  Expansion graph(context);
  const ValueId x = context.input(0);
  const ValueId weights = context.input(1);
  const ValueId history =
      graph.Emit("Sub", {graph.Dim(weights, 2), graph.Int(1)});
  const ValueId padded =
      context.has_input(3)
          ? graph.Concat({context.input(3), x}, 2)
          : graph.Emit("Pad", {x, graph.Concat({graph.Ints({0, 0}), history,
                                                graph.Ints({0, 0, 0})},
                                               0)});
  context.BindOutput(
      1, graph.Emit("Slice", {padded, graph.Dim(x, 2),
                              graph.Ints({std::numeric_limits<int64_t>::max()}),
                              graph.Ints({2})}));
  const Tensor* known = context.constant_input(1);
  const std::vector<ValueId> inputs = {padded, weights, context.input(2)};
  const ValueId y = known != nullptr && known->rank() == 3
                        ? graph.Emit("Conv", inputs, {{"group", known->dim(0)}})
                        : graph.Internal("DepthwiseConv", inputs);
  return graph.Finish(context.Choice("activation", {"none", "silu", "swish"}) ==
                              0
                          ? y
                          : graph.Emit("Swish", {y}));
}

}  // namespace

void RegisterFusedOps(OpRegistry& registry) {
  auto add = [&](std::string_view name, ParseFunction parse,
                 std::string_view operands) {
    registry.Add(kMicrosoftDomain, name, std::move(parse),
                 absl::StrCat(operands, "; T=float|double|float16|bfloat16"));
  };
  add("Gelu", GeluExpander("none"), "x:T -> y:T");
  add("BiasGelu", GeluExpander("none"), "x:T, bias:T -> y:T");
  add("FastGelu", GeluExpander("tanh"), "x:T, bias?:T -> y:T");
  add("QuickGelu", ExpandQuickGelu, "x:T -> y:T");
  add("FusedMatMul", ExpandFusedMatMul, "a:T, b:T -> y:T");
  add("FusedGemm", ExpandFusedGemm, "a:T, b:T, c?:T -> y:T");
  add("FusedConv", ExpandFusedConv,
      "x:T, weights:T, bias?:T, addend?:T -> y:T");
  add("SkipLayerNormalization", SkipLayerNormExpander(false),
      "input:T, skip:T, gamma:T, beta?:T, bias?:T -> output:T, mean?:float, "
      "inverse_deviation?:float, sum?:T");
  add("SkipSimplifiedLayerNormalization", SkipLayerNormExpander(true),
      "input:T, skip:T, gamma:T, bias?:T -> output:T, mean?:float, "
      "inverse_deviation?:float, sum?:T");
  add("EmbedLayerNormalization", ExpandEmbedLayerNorm,
      "input_ids:int32, segment_ids?:int32, word_embedding:T, "
      "position_embedding:T, segment_embedding?:T, gamma:T, beta:T, "
      "mask?:int32, position_ids?:int32 -> output:T, mask_index?:int32, "
      "embedding_sum?:T");
  registry.Add("CausalConvWithState", ExpandCausalConv);
}

}  // namespace ortolan
