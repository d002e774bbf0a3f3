#include "runtime/ops/elementwise.h"

#include <string_view>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

struct UnaryName {
  std::string_view name;
  UnaryKind kind;
  // The attributes that fill UnaryOp's fields.
  std::string_view alpha = "";
  std::string_view beta = "";
};

constexpr UnaryName kUnaryNames[] = {
    {"Abs", UnaryKind::kAbs},
    {"Acos", UnaryKind::kAcos},
    {"Acosh", UnaryKind::kAcosh},
    {"Asin", UnaryKind::kAsin},
    {"Asinh", UnaryKind::kAsinh},
    {"Atan", UnaryKind::kAtan},
    {"Atanh", UnaryKind::kAtanh},
    {"BitwiseNot", UnaryKind::kBitwiseNot},
    {"Ceil", UnaryKind::kCeil},
    {"Celu", UnaryKind::kCelu, "alpha"},
    {"Cos", UnaryKind::kCos},
    {"Cosh", UnaryKind::kCosh},
    {"Elu", UnaryKind::kElu, "alpha"},
    {"Erf", UnaryKind::kErf},
    {"Exp", UnaryKind::kExp},
    {"Floor", UnaryKind::kFloor},
    {"HardSigmoid", UnaryKind::kHardSigmoid, "alpha", "beta"},
    {"HardSwish", UnaryKind::kHardSwish},
    {"IsNaN", UnaryKind::kIsNaN},
    {"LeakyRelu", UnaryKind::kLeakyRelu, "alpha"},
    {"Log", UnaryKind::kLog},
    {"Mish", UnaryKind::kMish},
    {"Neg", UnaryKind::kNeg},
    {"Not", UnaryKind::kNot},
    {"Reciprocal", UnaryKind::kReciprocal},
    {"Relu", UnaryKind::kRelu},
    {"Round", UnaryKind::kRound},
    {"Selu", UnaryKind::kSelu, "alpha", "gamma"},
    {"Shrink", UnaryKind::kShrink, "lambd", "bias"},
    {"Sigmoid", UnaryKind::kSigmoid},
    {"Sign", UnaryKind::kSign},
    {"Sin", UnaryKind::kSin},
    {"Sinh", UnaryKind::kSinh},
    {"Softplus", UnaryKind::kSoftplus},
    {"Softsign", UnaryKind::kSoftsign},
    {"Sqrt", UnaryKind::kSqrt},
    {"Swish", UnaryKind::kSwish, "alpha"},
    {"Tan", UnaryKind::kTan},
    {"Tanh", UnaryKind::kTanh},
    {"ThresholdedRelu", UnaryKind::kThresholdedRelu, "alpha"},
};

struct BinaryName {
  std::string_view name;
  BinaryKind kind;
};

constexpr BinaryName kBinaryNames[] = {
    {"Add", BinaryKind::kAdd},
    {"And", BinaryKind::kAnd},
    {"BitwiseAnd", BinaryKind::kAnd},
    {"BitwiseOr", BinaryKind::kOr},
    {"BitwiseXor", BinaryKind::kXor},
    {"Div", BinaryKind::kDiv},
    {"Equal", BinaryKind::kEqual},
    {"Greater", BinaryKind::kGreater},
    {"GreaterOrEqual", BinaryKind::kGreaterOrEqual},
    {"Less", BinaryKind::kLess},
    {"LessOrEqual", BinaryKind::kLessOrEqual},
    {"Mul", BinaryKind::kMul},
    {"Or", BinaryKind::kOr},
    {"Sub", BinaryKind::kSub},
    {"Xor", BinaryKind::kXor},
};

constexpr BinaryName kVariadicNames[] = {
    {"Max", BinaryKind::kMax},
    {"Min", BinaryKind::kMin},
    {"Sum", BinaryKind::kAdd},
};

// Before opset 7, input 1 lines up with input 0 from `axis` on. Appending unit
// dimensions to it makes today's broadcasting do the same.
void AlignSecondInput(ParseContext& context, int64_t axis) {
  const ValueId shape = context.Emit("Shape", {context.input(1)});
  const ValueId covered =
      context.Emit("Shape", {context.input(0)}, {{"start", axis}});
  const ValueId missing = context.Emit("Sub", {context.Emit("Shape", {covered}),
                                               context.Emit("Shape", {shape})});
  const ValueId ones =
      context.Emit("ConstantOfShape", {context.Emit("Relu", {missing})},
                   {{"value", Tensor::Vector<int64_t>({1})}});
  const ValueId aligned =
      context.Emit("Concat", {shape, ones}, {{"axis", int64_t{0}}});
  context.SetInput(1, context.Emit("Reshape", {context.input(1), aligned},
                                   {{"allowzero", int64_t{1}}}));
}

OpPtr ParseUnary(const UnaryName& unary, ParseContext& context) {
  const auto read = [&](std::string_view name) {
    return name.empty() ? 0.0f : context.Float(name);
  };
  return MakeOp(UnaryOp(unary.kind, read(unary.alpha), read(unary.beta)));
}

OpPtr ParseBinary(BinaryKind kind, ParseContext& context) {
  if (context.opset() < 7 && context.Bool("broadcast") && context.Has("axis")) {
    AlignSecondInput(context, context.Int("axis"));
  }
  return MakeOp(BinaryOp(kind));
}

// A constant exponent takes the type of a floating base if that loses nothing,
// since kernels are fastest on one type.
OpPtr ParsePow(ParseContext& context) {
  const DataType type = context.element_type(0);
  const Tensor* exponent = context.constant_input(1);
  if (IsFloating(type) && exponent != nullptr && exponent->size() == 1 &&
      exponent->type() != type) {
    const auto value = ElementAs<double>(*exponent);
    const Tensor converted = NumberAs(context, value, type, exponent->shape());
    if (ElementAs<double>(converted) == value)
      context.SetInput(1, context.Constant(converted));
  }
  return ParseBinary(BinaryKind::kPow, context);
}

ValueId EmitChain(std::string_view op_type, ParseContext& context) {
  ValueId result = context.input(0);
  for (int i = 1; i < context.num_inputs(); ++i)
    result = context.Emit(op_type, {result, context.input(i)});
  return result;
}

OpPtr ParseVariadic(const BinaryName& variadic, ParseContext& context) {
  if (context.num_inputs() == 2 && context.has_input(0) && context.has_input(1))
    return MakeOp(BinaryOp(variadic.kind));
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) {
      context.Fail(Invalid("input ", i, " is missing"));
      return Expanded();
    }
  }
  context.BindOutput(0, EmitChain(variadic.name, context));
  return Expanded();
}

OpPtr ParseMean(ParseContext& context) {
  const ValueId count = context.Constant(
      NumberAs(context, context.num_inputs(), context.element_type(0)));
  context.BindOutput(0,
                     context.Emit("Div", {EmitChain("Sum", context), count}));
  return Expanded();
}

OpPtr ParsePRelu(ParseContext& context) {
  if (context.opset() < 7) AlignSecondInput(context, 1);
  return MakeOp(BinaryOp(BinaryKind::kPRelu));
}

OpPtr ParseClip(ParseContext& context) {
  if (context.opset() < 11) {
    MoveFloatToInput(context, "min", 1);
    MoveFloatToInput(context, "max", 2);
  }
  return MakeOp(ClipOp());
}

OpPtr ParseGelu(ParseContext& context) {
  const bool approximate = context.Choice("approximate", {"none", "tanh"}) == 1;
  return MakeOp(UnaryOp(approximate ? UnaryKind::kGeluTanh : UnaryKind::kGelu));
}

OpPtr ParseIsInf(ParseContext& context) {
  return MakeOp(UnaryOp(UnaryKind::kIsInf, context.Bool("detect_positive"),
                        context.Bool("detect_negative")));
}

OpPtr ParseMod(ParseContext& context) {
  return MakeOp(
      BinaryOp(context.Bool("fmod") ? BinaryKind::kFmod : BinaryKind::kMod));
}

OpPtr ParseBitShift(ParseContext& context) {
  const bool left = context.Choice("direction", {"LEFT", "RIGHT"}) == 0;
  return MakeOp(
      BinaryOp(left ? BinaryKind::kShiftLeft : BinaryKind::kShiftRight));
}

}  // namespace

absl::Status UnaryOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

absl::Status BinaryOp::Infer(InferContext& context) const {
  if (kind == BinaryKind::kPRelu &&
      !BroadcastsTo(context.shape(1), context.shape(0))) {
    return Invalid("the slope has shape ", ShapeString(context.shape(1)),
                   ", which does not broadcast to ",
                   ShapeString(context.shape(0)));
  }
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        BroadcastShapes(context.shape(0), context.shape(1)));
  return context.SetOutput(0, shape);
}

absl::Status ClipOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "min"));
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 2, "max"));
  return context.SetOutput(0, context.shape(0));
}

absl::Status WhereOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Shape values,
                        BroadcastShapes(context.shape(1), context.shape(2)));
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        BroadcastShapes(context.shape(0), values));
  return context.SetOutput(0, shape);
}

void RegisterElementwiseOps(OpRegistry& registry) {
  for (const UnaryName& unary : kUnaryNames) {
    registry.Add(unary.name, [&unary](ParseContext& context) {
      return ParseUnary(unary, context);
    });
  }
  for (const BinaryName& binary : kBinaryNames) {
    registry.Add(binary.name, [&binary](ParseContext& context) {
      return ParseBinary(binary.kind, context);
    });
  }
  for (const BinaryName& variadic : kVariadicNames) {
    registry.Add(variadic.name, [&variadic](ParseContext& context) {
      return ParseVariadic(variadic, context);
    });
  }
  registry.Add("BitShift", ParseBitShift);
  registry.Add("Clip", ParseClip);
  registry.Add("Gelu", ParseGelu);
  registry.Add("IsInf", ParseIsInf);
  registry.Add("Mean", ParseMean);
  registry.Add("Mod", ParseMod);
  registry.Add("PRelu", ParsePRelu);
  registry.Add("Pow", ParsePow);
  registry.Add("Where", ParsePlain<WhereOp>);
}

}  // namespace ortolan
