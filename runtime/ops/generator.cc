#include "runtime/ops/generator.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

absl::Status SetOutputToInputValue(InferContext& context) {
  if (context.rank(0) > 1)
    return Invalid("the shape must be a vector, but has shape ",
                   ShapeString(context.shape(0)));
  return context.SetOutput(0, IntsOf(context, 0));
}

// Sets the output's type from "dtype", which defaults to the input's.
DataType ParseOutputType(ParseContext& context) {
  const DataType type = context.Type("dtype", context.element_type(0));
  if (!IsFloating(type) && !IsInteger(type) && type != DataType::kBool)
    context.Fail(Invalid("cannot generate elements of type ", type));
  context.SetOutputType(0, type);
  return type;
}

std::optional<uint32_t> ParseFloatSeed(ParseContext& context) {
  if (!context.Has("seed")) return std::nullopt;
  return ElementAs<uint32_t>(Tensor::Scalar(context.Float("seed")));
}

absl::StatusOr<OpPtr> ParseConstantOfShape(ParseContext& context) {
  ConstantOfShapeOp op;
  op.value = context.Has("value") ? context.TensorValue("value")
                                  : Tensor::Scalar(0.0f);
  if (op.value.size() != 1)
    return Invalid("value must have one element, but has shape ",
                   ShapeString(op.value.shape()));
  context.SetOutputType(0, op.value.type());
  return MakeOp(op);
}

OpPtr ParseEyeLike(ParseContext& context) {
  ParseOutputType(context);
  context.SetInput(0, context.Emit("Shape", {context.input(0)}));
  EyeOp op;
  op.diagonal = std::clamp(context.Int("k"), -kMaxElements, kMaxElements);
  return MakeOp(op);
}

template <bool kNormal>
absl::StatusOr<OpPtr> ParseRandomFill(ParseContext& context) {
  const DataType type = ParseOutputType(context);
  if (!IsFloating(type))
    return Invalid("dtype must be a floating type, but is ", type);
  context.SetInput(
      0,
      context.has_input(0)
          ? context.Emit("Shape", {context.input(0)})
          : context.Constant(Tensor::Vector<int64_t>(context.Ints("shape"))));
  RandomFillOp op;
  op.seed = ParseFloatSeed(context);
  op.normal = kNormal;
  op.shift = context.Float(kNormal ? "mean" : "low");
  op.scale =
      kNormal ? context.Float("scale") : context.Float("high") - op.shift;
  return MakeOp(op);
}

// The schema's function body draws 1 with probability 1 - p, against its text.
OpPtr ParseBernoulli(ParseContext& context) {
  const auto cast = [&](ValueId value, DataType type) {
    return context.Emit("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
  };
  const DataType type = ParseOutputType(context);
  const ValueId probability = cast(context.input(0), DataType::kFloat);
  Attributes attributes;
  if (context.Has("seed")) attributes["seed"] = context.Float("seed");
  const ValueId draw =
      context.Emit("RandomUniformLike", {probability}, attributes);
  context.BindOutput(0, cast(context.Emit("Less", {draw, probability}), type));
  return Expanded();
}

absl::StatusOr<OpPtr> ParseMultinomial(ParseContext& context) {
  const DataType type = ParseOutputType(context);
  if (type != DataType::kInt32 && type != DataType::kInt64)
    return Invalid("dtype must be int32 or int64, but is ", type);
  MultinomialOp op;
  op.seed = ParseFloatSeed(context);
  op.samples = context.Int("sample_size");
  return MakeOp(op);
}

bool MayBeTraining(const ParseContext& context) {
  if (!context.has_input(2)) return false;
  const Tensor* training = context.constant_input(2);
  return training == nullptr || training->size() != 1 ||
         ElementAs<bool>(*training);
}

OpPtr ParseDropout(ParseContext& context) {
  if (MayBeTraining(context)) {
    DropoutOp op;
    if (context.Has("seed"))
      op.seed = static_cast<uint32_t>(context.Int("seed"));
    return MakeOp(op);
  }
  context.BindOutput(0, context.input(0));
  if (context.has_output(1)) {
    const Tensor kept = NumberAs(
        context, 1,
        context.opset() < 10 ? context.element_type(0) : DataType::kBool, {1});
    context.BindOutput(1,
                       context.Emit("ConstantOfShape",
                                    {context.Emit("Shape", {context.input(0)})},
                                    {{"value", kept}}));
  }
  return Expanded();
}

// Zero until SetDefaultSeed; then the seed in the high half, and one more than
// the number of seeds given in the low half.
std::atomic<uint64_t> default_seed_state = 0;

}  // namespace

void SetDefaultSeed(uint32_t seed) {
  default_seed_state = (uint64_t{seed} << 32) + 1;
}

uint32_t NextDefaultSeed() {
  if (default_seed_state == 0) return std::random_device()();
  return std::mt19937_64(default_seed_state++)();
}

absl::Status ConstantOfShapeOp::Infer(InferContext& context) const {
  return SetOutputToInputValue(context);
}

absl::Status RangeOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 0, "start"));
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "limit"));
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 2, "delta"));
  const auto real = [&](int i) { return ElementAs<double>(context.input(i)); };
  if (real(2) == 0) return Invalid("delta is 0");
  double count = 0;
  if (IsFloating(context.type(0))) {
    count = std::ceil((real(1) - real(0)) / real(2));
  } else {
    const auto exact = [&](int i) -> __int128 {
      return ElementAs<int64_t>(context.input(i));
    };
    const __int128 delta = exact(2);
    const __int128 steps =
        (exact(1) - exact(0) + delta + (delta > 0 ? -1 : 1)) / delta;
    count = static_cast<double>(steps);
  }
  if (!(count <= kMaxElements))
    return Invalid("the range from ", real(0), " to ", real(1), " by ", real(2),
                   " has too many elements");
  return context.SetOutput(0, {static_cast<int64_t>(std::max(count, 0.0))});
}

absl::Status EyeOp::Infer(InferContext& context) const {
  if (context.input(0).size() != 2)
    return Invalid("the input must be a matrix, but has shape ",
                   ShapeString(IntsOf(context, 0)));
  return SetOutputToInputValue(context);
}

absl::Status RandomFillOp::Infer(InferContext& context) const {
  return SetOutputToInputValue(context);
}

absl::Status MultinomialOp::Infer(InferContext& context) const {
  const Shape& shape = context.shape(0);
  if (shape.size() != 2 || shape[1] == 0)
    return Invalid("the input must be [batch, classes], but has shape ",
                   ShapeString(shape));
  return context.SetOutput(0, {shape[0], samples});
}

absl::Status DropoutOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "ratio"));
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 2, "training_mode"));
  ABSL_RETURN_IF_ERROR(context.SetOutput(0, context.shape(0)));
  return context.SetOutput(1, context.shape(0));
}

void RegisterGeneratorOps(OpRegistry& registry) {
  registry.Add("Bernoulli", ParseBernoulli);
  registry.Add("ConstantOfShape", ParseConstantOfShape);
  registry.Add("Dropout", ParseDropout);
  registry.Add("EyeLike", ParseEyeLike);
  registry.Add("Multinomial", ParseMultinomial);
  registry.Add("RandomNormal", ParseRandomFill<true>);
  registry.Add("RandomNormalLike", ParseRandomFill<true>);
  registry.Add("RandomUniform", ParseRandomFill<false>);
  registry.Add("RandomUniformLike", ParseRandomFill<false>);
  registry.Add("Range", ParsePlain<RangeOp>);
}

}  // namespace ortolan
