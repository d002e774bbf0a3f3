#include "runtime/ops/ml/features.h"

#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/expansion.h"
#include "runtime/ops/ml/attributes.h"
#include "runtime/ops/ml/scoring.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

// A scalar if there is one value, so that it leaves any shape alone.
ValueId PerFeature(ParseContext& context, const Tensor& values, DataType type) {
  return Expansion(context).Cast(
      context.Constant(values.size() == 1 ? values.Reshaped({}) : values),
      type);
}

// Float attributes meet doubles as doubles, and everything else as floats.
ValueId RealInput(ParseContext& context) {
  return context.element_type(0) == DataType::kDouble
             ? context.input(0)
             : Expansion(context).Cast(context.input(0), DataType::kFloat);
}

absl::StatusOr<OpPtr> ParseBinarizer(ParseContext& context) {
  const ValueId x = RealInput(context);
  const ValueId threshold =
      PerFeature(context, Tensor::Scalar(context.Float("threshold")),
                 context.TypeOf(x).element);
  context.BindOutput(
      0, Expansion(context).Cast(context.Emit("Greater", {x, threshold}),
                                 context.element_type(0)));
  return Expanded();
}

absl::StatusOr<OpPtr> ParseScaler(ParseContext& context) {
  ValueId x = RealInput(context);
  const DataType type = context.TypeOf(x).element;
  for (const auto& [attribute, op_type] :
       {std::pair("offset", "Sub"), std::pair("scale", "Mul")}) {
    const std::vector<float> values = context.Floats(attribute);
    if (!values.empty())
      x = context.Emit(
          op_type,
          {x, PerFeature(context, Tensor::Vector<float>(values), type)});
  }
  context.BindOutput(0, Expansion(context).Cast(x, DataType::kFloat));
  return Expanded();
}

absl::StatusOr<OpPtr> ParseImputer(ParseContext& context) {
  const ValueId x = context.input(0);
  const DataType type = context.element_type(0);
  const Tensor imputed =
      OneListOf(context, {"imputed_value_floats", "imputed_value_int64s"});
  const Tensor replaced =
      IsFloating(imputed.type())
          ? Tensor::Scalar(context.Float("replaced_value_float"))
          : Tensor::Scalar(context.Int("replaced_value_int64"));
  const ValueId missing =
      std::isnan(ElementAs<double>(replaced))
          ? context.Emit("IsNaN", {RealInput(context)})
          : context.Emit("Equal", {x, PerFeature(context, replaced, type)});
  context.BindOutput(
      0,
      context.Emit("Where", {missing, PerFeature(context, imputed, type), x}));
  return Expanded();
}

absl::StatusOr<Tensor> ParseFallback(ParseContext& context, DataType type) {
  if (context.Has("default_tensor")) {
    Tensor fallback = context.TensorValue("default_tensor");
    if (fallback.size() == 1 && fallback.type() == type) return fallback;
    return Invalid("default_tensor must hold one element of type ", type);
  }
  if (type == DataType::kString)
    return Tensor::Scalar(context.String("default_string", "_Unused"));
  return ConvertTensor(
      IsFloating(type) ? Tensor::Scalar(context.Float("default_float", -0.0f))
                       : Tensor::Scalar(context.Int("default_int64", -1)),
      type);
}

absl::StatusOr<OpPtr> MakeLookup(ParseContext& context, Tensor keys,
                                 Tensor values) {
  if (keys.size() != values.size())
    return Invalid("there are ", keys.size(), " keys but ", values.size(),
                   " values");
  const DataType input = context.element_type(0);
  if (keys.type() != input && !(IsInteger(keys.type()) && IsInteger(input)) &&
      !(IsFloating(keys.type()) && IsFloating(input))) {
    return Invalid("the keys have type ", keys.type(),
                   ", but the input has type ", input);
  }
  const DataType output = values.type();
  if (output != DataType::kString && output != DataType::kFloat &&
      output != DataType::kDouble && !IsInteger(output)) {
    return Invalid("the values cannot have type ", output);
  }
  LookupOp op;
  ABSL_ASSIGN_OR_RETURN(op.fallback, ParseFallback(context, output));
  context.SetOutputType(0, output);
  op.keys = KeyIndex(std::move(keys));
  op.values = std::move(values);
  return MakeOp(std::move(op));
}

// Maps in whichever direction the input's type calls for.
absl::StatusOr<OpPtr> MakeTwoWayLookup(ParseContext& context,
                                       const std::vector<std::string>& strings,
                                       const std::vector<int64_t>& integers) {
  Tensor keys = Tensor::Vector<std::string>(strings);
  Tensor values = Tensor::Vector<int64_t>(integers);
  if (context.element_type(0) != DataType::kString) std::swap(keys, values);
  return MakeLookup(context, std::move(keys), std::move(values));
}

absl::StatusOr<OpPtr> ParseCategoryMapper(ParseContext& context) {
  return MakeTwoWayLookup(context, context.Strings("cats_strings"),
                          context.Ints("cats_int64s"));
}

absl::StatusOr<OpPtr> ParseLabelEncoder(ParseContext& context) {
  if (context.opset() == 1) {
    const std::vector<std::string> classes = context.Strings("classes_strings");
    std::vector<int64_t> positions(classes.size());
    std::iota(positions.begin(), positions.end(), 0);
    return MakeTwoWayLookup(context, classes, positions);
  }
  Tensor keys = OneListOf(
      context, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"});
  return MakeLookup(context, std::move(keys),
                    OneListOf(context, {"values_strings", "values_int64s",
                                        "values_floats", "values_tensor"}));
}

absl::Status CheckKeyType(const KeyIndex& keys, DataType queries) {
  if (keys.holds_strings() == (queries == DataType::kString))
    return absl::OkStatus();
  return Invalid("the categories are ",
                 keys.holds_strings() ? "strings" : "integers",
                 ", but the input has type ", queries);
}

absl::StatusOr<OpPtr> ParseOneHotEncoder(ParseContext& context) {
  OneHotEncoderOp op;
  op.categories = KeyIndex(OneListOf(context, {"cats_int64s", "cats_strings"}));
  op.allow_unknown = context.Bool("zeros", true);
  ABSL_RETURN_IF_ERROR(CheckKeyType(op.categories, context.element_type(0)));
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseFeatureVectorizer(ParseContext& context) {
  FeatureVectorizerOp op;
  op.widths = context.Ints("inputdimensions");
  if (std::ssize(op.widths) != context.num_inputs())
    return Invalid("inputdimensions has ", op.widths.size(), " values for ",
                   context.num_inputs(), " inputs");
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) return Invalid("input ", i, " is missing");
    if (op.widths[i] < 0)
      return Invalid("inputdimensions holds ", op.widths[i]);
  }
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseNormalizer(ParseContext& context) {
  CastInputToFloat(context);
  NormalizerOp op;
  op.norm = static_cast<NormalizerOp::Norm>(
      context.Choice("norm", {"MAX", "L1", "L2"}));
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseZipMap(ParseContext& context) {
  ZipMapOp op;
  op.keys = OneListOf(context, {"classlabels_int64s", "classlabels_strings"});
  context.SetOutputType(0, ValueType::SequenceOf(ValueType::Map(
                               op.keys.type(), DataType::kFloat)));
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseDictVectorizer(ParseContext& context) {
  DictVectorizerOp op;
  op.vocabulary =
      KeyIndex(OneListOf(context, {"int64_vocabulary", "string_vocabulary"}));
  ABSL_RETURN_IF_ERROR(CheckKeyType(op.vocabulary, context.input_type(0).key));
  context.SetOutputType(0, context.element_type(0));
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ParseCastMap(ParseContext& context) {
  static constexpr DataType kTypes[] = {DataType::kFloat, DataType::kString,
                                        DataType::kInt64};
  context.SetOutputType(
      0,
      kTypes[context.Choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})]);
  CastMapOp op;
  if (context.Choice("map_form", {"DENSE", "SPARSE"}) == 1) {
    op.sparse_length = context.Int("max_map");
    if (op.sparse_length < 1)
      return Invalid("max_map is ", op.sparse_length, ", but must be positive");
  }
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseMurmurHash(ParseContext& context) {
  context.SetOutputType(
      0, context.Bool("positive", true) ? DataType::kUint32 : DataType::kInt32);
  MurmurHashOp op;
  op.seed = static_cast<uint32_t>(context.Int("seed", 0));
  return MakeOp(op);
}

absl::Status CheckRows(const Operands& operands) {
  if (operands.rank(0) == 1 || operands.rank(0) == 2) return absl::OkStatus();
  return Invalid("the input has shape ", ShapeString(operands.shape(0)),
                 ", but must be a vector or a matrix");
}

}  // namespace

absl::Status LookupOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

absl::Status MurmurHashOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

absl::Status OneHotEncoderOp::Infer(InferContext& context) const {
  Shape shape = context.shape(0);
  shape.push_back(categories.size());
  return context.SetOutput(0, shape);
}

absl::Status ArrayFeatureExtractorOp::Infer(InferContext& context) const {
  if (context.rank(0) == 0) return Invalid("the input is a scalar");
  Shape shape = context.rank(0) == 1 ? Shape{1, 1} : context.shape(0);
  shape.back() = context.input(1).size();
  return context.SetOutput(0, shape);
}

absl::Status FeatureVectorizerOp::Infer(InferContext& context) const {
  int64_t width = 0;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (context.rank(i) == 0 ||
        SampleCount(context.input(i)) != SampleCount(context.input(0))) {
      return Invalid("input ", i, " has shape ", ShapeString(context.shape(i)),
                     ", but all must have the same number of rows");
    }
    width = SaturatingAdd(width, widths[i]);
  }
  return context.SetOutput(0, {SampleCount(context.input(0)), width});
}

absl::Status NormalizerOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(CheckRows(context));
  return context.SetOutput(0, context.shape(0));
}

absl::Status ZipMapOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(CheckRows(context));
  if (context.shape(0).back() == keys.size()) return absl::OkStatus();
  return Invalid("the input has shape ", ShapeString(context.shape(0)),
                 ", but there are ", keys.size(), " labels");
}

absl::Status DictVectorizerOp::Infer(InferContext& context) const {
  return context.SetOutput(0, {1, vocabulary.size()});
}

absl::Status CastMapOp::Infer(InferContext& /*context*/) const {
  return absl::OkStatus();
}

void RegisterFeatureOps(OpRegistry& registry) {
  registry.Add(kMlDomain, "ArrayFeatureExtractor",
               [](ParseContext&) { return MakeOp(ArrayFeatureExtractorOp()); });
  registry.Add(kMlDomain, "Binarizer", ParseBinarizer);
  registry.Add(kMlDomain, "CastMap", ParseCastMap);
  registry.Add(kMlDomain, "CategoryMapper", ParseCategoryMapper);
  registry.Add(kMlDomain, "DictVectorizer", ParseDictVectorizer);
  registry.Add(kMlDomain, "FeatureVectorizer", ParseFeatureVectorizer);
  registry.Add(kMlDomain, "Imputer", ParseImputer);
  registry.Add(kMlDomain, "LabelEncoder", ParseLabelEncoder);
  registry.Add(kMlDomain, "Normalizer", ParseNormalizer);
  registry.Add(kMlDomain, "OneHotEncoder", ParseOneHotEncoder);
  registry.Add(kMlDomain, "Scaler", ParseScaler);
  registry.Add(kMlDomain, "ZipMap", ParseZipMap);
  registry.Add(kMicrosoftDomain, "MurmurHash3", ParseMurmurHash,
               "x:T -> y:H; T=int32|uint32|int64|uint64|float|double|string; "
               "H=int32|uint32");
}

}  // namespace ortolan
