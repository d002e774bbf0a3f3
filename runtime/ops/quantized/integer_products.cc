#include "runtime/ops/quantized/integer_products.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/channel_order.h"
#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

using enum IntegerProductOp::Input;

constexpr std::string_view kInputNames[] = {"input",
                                            "input's scale",
                                            "input's zero point",
                                            "weights",
                                            "weights' scale",
                                            "weights' zero point",
                                            "output's scale",
                                            "output's zero point",
                                            "bias",
                                            "bias"};

// Moves the node's inputs, which have these roles, to the operator's places.
void ArrangeInputs(ParseContext& context,
                   std::initializer_list<IntegerProductOp::Input> roles) {
  std::array<ValueId, kInputCount> inputs;
  inputs.fill(kNoValue);
  int position = 0;
  for (int role : roles) inputs[role] = context.input(position++);
  for (int i = 0; i < kInputCount; ++i) context.SetInput(i, inputs[i]);
}

absl::StatusOr<OpPtr> ParseMatMulInteger(ParseContext& context) {
  ArrangeInputs(context, {kX, kW, kXZero, kWZero});
  return MakeOp(IntegerMatMulOp());
}

absl::StatusOr<OpPtr> ParseMatMulIntegerToFloat(ParseContext& context) {
  ArrangeInputs(context, {kX, kW, kXScale, kWScale, kXZero, kWZero, kBias});
  return MakeOp(IntegerMatMulOp());
}

absl::StatusOr<OpPtr> ParseDynamicQuantizeMatMul(ParseContext& context) {
  ArrangeInputs(context, {kX, kW, kWScale, kWZero, kBias});
  const std::vector<ValueId> x =
      context.EmitMany("DynamicQuantizeLinear", {context.input(kX)}, 3, {});
  for (int i : {kX, kXScale, kXZero}) context.SetInput(i, x[i]);
  return MakeOp(IntegerMatMulOp());
}

absl::StatusOr<OpPtr> ParseQLinearMatMul(ParseContext& context) {
  if (IsInteger(context.element_type(kX)) &&
      IsInteger(context.element_type(kW)) &&
      IsInteger(context.element_type(kYZero))) {
    return MakeOp(IntegerMatMulOp());
  }
  Expansion build(context);
  const auto real = [&](int i) {
    return build.Cast(context.input(i), DataType::kFloat);
  };
  const auto dequantize = [&](int i) {
    return build.Emit("Mul",
                      {build.Emit("Sub", {real(i), real(i + 2)}), real(i + 1)});
  };
  const ValueId product =
      build.Emit("MatMul", {dequantize(kX), dequantize(kW)});
  return build.Finish(build.Emit(
      "QuantizeLinear", {product, real(kYScale), context.input(kYZero)}));
}

absl::StatusOr<OpPtr> ParseQGemm(ParseContext& context) {
  ArrangeInputs(context, {kX, kXScale, kXZero, kW, kWScale, kWZero, kSumBias,
                          kYScale, kYZero});
  if (context.has_input(kYScale) != context.has_input(kYZero))
    return Invalid("y_scale and y_zero_point must be given together");
  Expansion build(context);
  if (context.Bool("transA"))
    context.SetInput(kX, build.Transpose(context.input(kX), {1, 0}));
  if (context.Bool("transB"))
    context.SetInput(kW, build.Transpose(context.input(kW), {1, 0}));
  context.SetInput(
      kXScale, build.Scale(context.input(kXScale), context.Float("alpha", 1)));
  context.SetOutputType(0, context.has_input(kYZero)
                               ? context.element_type(kYZero)
                               : DataType::kFloat);
  IntegerMatMulOp op;
  op.takes_matrices = true;
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseQLinearConv(ParseContext& context) {
  IntegerConvOp op;
  op.conv = ParseConvAttributes(context);
  op.channels_last = context.Bool("channels_last");
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseConvInteger(ParseContext& context) {
  ArrangeInputs(context, {kX, kW, kXZero, kWZero});
  return ParseQLinearConv(context);
}

}  // namespace

absl::StatusOr<Shape> IntegerMatMulOp::ParameterStrides(
    const MatMulGeometry& geometry, const Operands& operands, int input) {
  Shape target = geometry.batch;
  target.insert(target.end(), {geometry.m, geometry.n});
  if (!operands.has_input(input) || operands.input(input).size() == 1)
    return Shape(target.size());
  Shape shape = operands.shape(input);
  if (input == kXScale || input == kXZero) {
    if (shape.size() == 1) shape.push_back(1);
    target.back() = 1;
  } else if (input == kWScale || input == kWZero) {
    target[target.size() - 2] = 1;
  } else if (input == kYZero) {
    target.back() = 1;
  }
  if (!BroadcastsTo(shape, target)) {
    return Invalid("the ", kInputNames[input], " has shape ",
                   ShapeString(operands.shape(input)),
                   ", which does not broadcast to ", ShapeString(target));
  }
  return BroadcastStrides(shape, target);
}

absl::Status IntegerMatMulOp::Infer(InferContext& context) const {
  for (int i : {kX, kW}) {
    if (takes_matrices)
      ABSL_RETURN_IF_ERROR(ExpectRank(context, i, kInputNames[i], 2));
  }
  ABSL_ASSIGN_OR_RETURN(
      const MatMulGeometry geometry,
      MatMulOp::Geometry(context.shape(kX), context.shape(kW)));
  for (int i = 0; i < kInputCount; ++i) {
    if (i != kX && i != kW)
      ABSL_RETURN_IF_ERROR(ParameterStrides(geometry, context, i).status());
  }
  return context.SetOutput(0, geometry.output);
}

absl::StatusOr<ConvGeometry> IntegerConvOp::Geometry(
    const Operands& operands) const {
  ABSL_RETURN_IF_ERROR(ExpectMinRank(operands, kX, kInputNames[kX], 3));
  const Shape& x = operands.shape(kX);
  return conv.Geometry(
      channels_last ? Permute(x, ToChannelsFirst(std::ssize(x))) : x,
      operands.shape(kW));
}

absl::Status IntegerConvOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, Geometry(context));
  for (int i : {kXScale, kXZero, kYScale, kYZero})
    ABSL_RETURN_IF_ERROR(ExpectSize(context, i, kInputNames[i], 1));
  for (int i : {kWScale, kWZero, kSumBias, kBias}) {
    if (context.has_input(i) && context.input(i).size() != 1)
      ABSL_RETURN_IF_ERROR(
          ExpectSize(context, i, kInputNames[i], geometry.output_channels));
  }
  const Shape shape = geometry.output_shape();
  return context.SetOutput(
      0, channels_last ? Permute(shape, ToChannelsLast(std::ssize(shape)))
                       : shape);
}

void RegisterIntegerProductOps(OpRegistry& registry) {
  registry.Add("ConvInteger", ParseConvInteger);
  registry.Add("MatMulInteger", ParseMatMulInteger);
  registry.Add("QLinearConv", ParseQLinearConv);
  registry.Add("QLinearMatMul", ParseQLinearMatMul);
  registry.Add(kMicrosoftDomain, "DynamicQuantizeMatMul",
               ParseDynamicQuantizeMatMul,
               "a:float, b:B, b_scale:float, b_zero_point?:B, bias?:float -> "
               "y:float; B=int8|uint8");
  registry.Add(
      kMicrosoftDomain, "MatMulIntegerToFloat", ParseMatMulIntegerToFloat,
      "a:A, b:B, a_scale:T, b_scale:T, a_zero_point?:A, b_zero_point?:B, "
      "bias?:T -> y:T; A=int8|uint8; B=int8|uint8; T=float|float16");
  registry.Add(
      kMicrosoftDomain, "QGemm", ParseQGemm,
      "a:A, a_scale:float, a_zero_point:A, b:B, b_scale:float, b_zero_point:B, "
      "c?:int32, y_scale?:float, y_zero_point?:Z -> y:Y; A=int8|uint8; "
      "B=int8|uint8; Z=int8|uint8; Y=float|int8|uint8");
  registry.Add(kMicrosoftDomain, "QLinearConv", ParseQLinearConv,
               "x:X, x_scale:float, x_zero_point:X, w:W, w_scale:float, "
               "w_zero_point:W, y_scale:float, y_zero_point:Y, bias?:int32 -> "
               "y:Y; X=int8|uint8; W=int8|uint8; Y=int8|uint8");
}

}  // namespace ortolan
