#include "runtime/ops/quantized/expansions.h"

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/channel_order.h"
#include "runtime/ops/expansion.h"

namespace ortolan {
namespace {

// Input `first`, by the scale and zero point that follow it.
ValueId Dequantize(ParseContext& context, int first) {
  return context.Emit("DequantizeLinear",
                      {context.input(first), context.input(first + 1),
                       context.input(first + 2)});
}

// Binds the output, quantised by input `scale` and the zero point after it.
OpPtr Quantize(ParseContext& context, ValueId x, int scale) {
  const auto type = static_cast<int64_t>(context.output_type(0).element);
  return Expansion(context).Finish(context.Emit(
      "QuantizeLinear", {x, context.input(scale), context.input(scale + 1)},
      {{"output_dtype", type}}));
}

// Those of the named attributes that the node has.
Attributes Forward(ParseContext& context,
                   std::initializer_list<std::string_view> names) {
  Attributes attributes;
  for (std::string_view name : names) {
    if (const Attribute* attribute = context.Find(name))
      attributes.emplace(name, *attribute);
  }
  return attributes;
}

ParseFunction Unary(std::string op_type) {
  return [op_type = std::move(op_type)](ParseContext& context) {
    return Quantize(context,
                    context.Emit(op_type, {Dequantize(context, 0)},
                                 Forward(context, {"alpha"})),
                    3);
  };
}

ParseFunction Binary(std::string op_type) {
  return [op_type = std::move(op_type)](ParseContext& context) {
    return Quantize(
        context,
        context.Emit(op_type, {Dequantize(context, 0), Dequantize(context, 3)}),
        6);
  };
}

absl::StatusOr<OpPtr> ExpandWhere(ParseContext& context) {
  return Quantize(
      context,
      context.Emit("Where", {context.input(0), Dequantize(context, 1),
                             Dequantize(context, 4)}),
      7);
}

// No signature can describe its triples, so the emitted operators check them.
absl::StatusOr<OpPtr> ExpandConcat(ParseContext& context) {
  if (context.num_outputs() != 1 || !context.has_output(0))
    return Invalid("there must be one output");
  context.SetOutputType(0, context.element_type(1));
  if (context.num_inputs() < 5 || context.num_inputs() % 3 != 2)
    return Invalid("each tensor needs a scale and a zero point");
  std::vector<ValueId> parts;
  for (int i = 2; i < context.num_inputs(); i += 3)
    parts.push_back(Dequantize(context, i));
  return Quantize(
      context, Expansion(context).Concat(std::move(parts), context.Int("axis")),
      0);
}

absl::StatusOr<OpPtr> ExpandSoftmax(ParseContext& context) {
  Expansion build(context);
  const ValueId x = Dequantize(context, 0);
  const Attributes axis = {{"axis", context.Int("axis", -1)}};
  if (context.Int("opset") >= 13)
    return Quantize(context, build.Emit("Softmax", {x}, axis), 3);
  const ValueId rows =
      build.Emit("Softmax", {build.Emit("Flatten", {x}, axis)});
  return Quantize(context,
                  build.Emit("Reshape", {rows, build.Emit("Shape", {x})},
                             {{"allowzero", int64_t{1}}}),
                  3);
}

absl::StatusOr<OpPtr> ExpandReduceMean(ParseContext& context) {
  const ValueId axes = Expansion(context).Ints(context.Ints("axes"));
  return Quantize(context,
                  context.Emit("ReduceMean", {Dequantize(context, 0), axes},
                               Forward(context, {"keepdims"})),
                  3);
}

absl::StatusOr<OpPtr> ExpandGlobalAveragePool(ParseContext& context) {
  Expansion build(context);
  const ValueId x = Dequantize(context, 0);
  if (!context.Bool("channels_last"))
    return Quantize(context, build.Emit("GlobalAveragePool", {x}), 3);
  const ValueId last_axis = build.Emit(
      "Sub", {build.Emit("Size", {build.Emit("Shape", {x})}), build.Int(1)});
  return Quantize(
      context,
      build.Emit("ReduceMean", {x, build.Emit("Range", {build.Int(1), last_axis,
                                                        build.Int(1)})}),
      3);
}

absl::StatusOr<OpPtr> ExpandAveragePool(ParseContext& context) {
  Expansion build(context);
  const int rank = static_cast<int>(context.Ints("kernel_shape").size()) + 2;
  const auto permute = [&](ValueId x, const Shape& permutation) {
    return context.Bool("channels_last")
               ? build.Transpose(x, {permutation.begin(), permutation.end()})
               : x;
  };
  const ValueId pooled = build.Emit(
      "AveragePool", {permute(Dequantize(context, 0), ToChannelsFirst(rank))},
      Forward(context, {"auto_pad", "ceil_mode", "count_include_pad",
                        "kernel_shape", "pads", "strides"}));
  return Quantize(context, permute(pooled, ToChannelsLast(rank)), 3);
}

}  // namespace

void RegisterQuantizedExpansions(OpRegistry& registry) {
  constexpr std::string_view kUnary =
      "x:T, x_scale:float, x_zero_point?:T, y_scale:float, y_zero_point?:T -> "
      "y:T; T=int8|uint8";
  constexpr std::string_view kBinary =
      "a:T, a_scale:float, a_zero_point?:T, b:T, b_scale:float, "
      "b_zero_point?:T, c_scale:float, c_zero_point?:T -> c:T; T=int8|uint8";
  registry.Add(kMicrosoftDomain, "QLinearAdd", Binary("Add"), kBinary);
  registry.Add(kMicrosoftDomain, "QLinearMul", Binary("Mul"), kBinary);
  registry.Add(kMicrosoftDomain, "QLinearLeakyRelu", Unary("LeakyRelu"),
               kUnary);
  registry.Add(kMicrosoftDomain, "QLinearSigmoid", Unary("Sigmoid"), kUnary);
  registry.Add(kMicrosoftDomain, "QLinearSoftmax", ExpandSoftmax, kUnary);
  registry.Add(kMicrosoftDomain, "QLinearReduceMean", ExpandReduceMean, kUnary);
  registry.Add(kMicrosoftDomain, "QLinearAveragePool", ExpandAveragePool,
               kUnary);
  registry.Add(kMicrosoftDomain, "QLinearGlobalAveragePool",
               ExpandGlobalAveragePool, kUnary);
  registry.Add(kMicrosoftDomain, "QLinearConcat", ExpandConcat);
  registry.Add(
      kMicrosoftDomain, "QLinearWhere", ExpandWhere,
      "condition:bool, x:T, x_scale:float, x_zero_point:T, y:T, y_scale:float, "
      "y_zero_point:T, z_scale:float, z_zero_point:T -> z:T; T=int8|uint8");
}

}  // namespace ortolan
