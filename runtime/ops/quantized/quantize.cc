#include "runtime/ops/quantized/quantize.h"

#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

void ParseLayout(ParseContext& context, LinearQuantizationOp& op) {
  op.axis = context.Int("axis", 1);
  op.block_size = context.Int("block_size", 0);
  if (op.block_size < 0) context.Fail(Invalid("block_size is negative"));
}

DataType OptionalType(ParseContext& context, std::string_view name,
                      DataType fallback) {
  return context.Int(name, 0) == 0 ? fallback : context.Type(name);
}

bool IsComputeType(DataType type) {
  return type == DataType::kFloat || IsHalf(type);
}

absl::StatusOr<OpPtr> ParseQuantize(ParseContext& context) {
  QuantizeOp op;
  ParseLayout(context, op);
  op.saturate = context.Bool("saturate", true);
  op.precision = OptionalType(context, "precision",
                              context.element_type(0) == DataType::kInt32
                                  ? DataType::kDouble
                                  : DataType::kFloat);
  if (!IsComputeType(op.precision) && op.precision != DataType::kDouble)
    return Invalid("cannot divide in ", op.precision);
  const DataType zero_type =
      context.has_input(2) ? context.element_type(2) : DataType::kUint8;
  const DataType type = OptionalType(context, "output_dtype", zero_type);
  if (context.has_input(2) && type != zero_type)
    return Invalid("output_dtype is ", type, ", but the zero point has type ",
                   zero_type);
  if (!(IsInteger(type) && ElementBits(type) <= 16) &&
      !(IsFloating(type) && ElementBits(type) <= 8))
    return Invalid("cannot quantise to ", type);
  context.SetOutputType(0, type);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseDequantize(ParseContext& context) {
  DequantizeOp op;
  ParseLayout(context, op);
  const DataType scale_type = context.element_type(1);
  const DataType type =
      OptionalType(context, "output_dtype",
                   IsComputeType(scale_type) ? scale_type : DataType::kFloat);
  if (!IsComputeType(type)) return Invalid("cannot dequantise to ", type);
  context.SetOutputType(0, type);
  return MakeOp(op);
}

}  // namespace

QuantizedRange QuantizedRange::Of(DataType type) {
  const int32_t count = 1 << ElementBits(type);
  const int32_t low = IsSignedInteger(type) ? -count / 2 : 0;
  return {low, low + count - 1};
}

void ScaleLayout::ForEachRun(IndexRange elements,
                             absl::FunctionRef<void(const Run&)> visit) const {
  for (int64_t first = elements.begin; first < elements.end;) {
    const int64_t within = first % inner;
    const int64_t position = first / inner % length;
    int64_t count = inner - within;
    int64_t parameter = position;
    if (block > 0)
      parameter =
          (first / inner / length * CeilDiv(length, block) + position / block) *
              inner +
          within;
    if (inner == 1)
      count = block > 0 ? std::min(block - position % block, length - position)
                        : length - position;
    count = std::min(count, elements.end - first);
    visit({{first, first + count}, parameter, (inner == 1) == (block == 0)});
    first += count;
  }
}

absl::StatusOr<ScaleLayout> LinearQuantizationOp::Layout(
    const Operands& operands) const {
  const Shape& x = operands.shape(0);
  if (operands.input(1).size() == 1)
    return ScaleLayout{.inner = std::max<int64_t>(NumElements(x), 1)};
  ABSL_ASSIGN_OR_RETURN(const int index, NormalizeAxis(axis, std::ssize(x)));
  Shape scales = {x[index]};
  if (block_size > 0) {
    scales = x;
    scales[index] = CeilDiv(x[index], block_size);
  }
  ABSL_RETURN_IF_ERROR(ExpectShape(operands, 1, "scale", scales));
  return ScaleLayout{.length = x[index],
                     .inner = NumElements(ShapeView(x).subspan(index + 1)),
                     .block = block_size};
}

absl::Status LinearQuantizationOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(Layout(context).status());
  ABSL_RETURN_IF_ERROR(
      ExpectSize(context, 2, "zero point", context.input(1).size()));
  return context.SetOutput(0, context.shape(0));
}

DynamicQuantizeOp::Parameters DynamicQuantizeOp::ParametersOf(float low,
                                                              float high) {
  const float scale = high == low ? 1 : (high - low) / 255;
  return {scale, QuantizedRange{0, 255}.Quantize(-low / scale, 0)};
}

DynamicQuantizeOp::Parameters DynamicQuantizeOp::ParametersOf(
    absl::Span<const float> x) {
  float low = 0;
  float high = 0;
  for (float value : x) {
    low = std::isnan(value) ? value : std::min(low, value);
    high = std::max(high, value);
  }
  return ParametersOf(low, high);
}

void DynamicQuantizeOp::Write(Parameters parameters, const Operands& operands) {
  if (operands.has_output(1))
    *operands.output(1).mutable_data<float>() = parameters.scale;
  if (operands.has_output(2))
    *operands.output(2).mutable_data<uint8_t>() = parameters.zero_point;
}

absl::Status DynamicQuantizeOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(context.SetOutput(1, {}));
  ABSL_RETURN_IF_ERROR(context.SetOutput(2, {}));
  return context.SetOutput(0, context.shape(0));
}

void RegisterQuantizeOps(OpRegistry& registry) {
  registry.Add("QuantizeLinear", ParseQuantize);
  registry.Add("DequantizeLinear", ParseDequantize);
  registry.Add("DynamicQuantizeLinear",
               [](ParseContext&) { return MakeOp(DynamicQuantizeOp()); });
  registry.Add(kMicrosoftDomain, "QuantizeLinear", ParseQuantize,
               "x:T, scale:T, zero_point?:Q -> y:Q; T=float|float16; "
               "Q=int8|uint8|int16|uint16|int4|uint4");
  registry.Add(kMicrosoftDomain, "DequantizeLinear", ParseDequantize,
               "x:Q, scale:T, zero_point?:Q -> y:T; T=float|float16; "
               "Q=int8|uint8|int16|uint16|int32|int4|uint4");
}

}  // namespace ortolan
