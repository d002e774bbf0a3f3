#include "runtime/ops/quantized/block_weights.h"

#include <bit>
#include <string_view>
#include <utility>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

int64_t ParseBlockSize(ParseContext& context, int64_t fallback) {
  const int64_t size = context.Int("block_size", fallback);
  if (size < 16 || size > (1 << 24) ||
      !std::has_single_bit(static_cast<uint64_t>(size))) {
    context.Fail(Invalid("block_size is ", size,
                         ", but must be a power of two from 16 to 2^24"));
  }
  return size;
}

int ParseBits(ParseContext& context) {
  const int64_t bits = context.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    context.Fail(Unsupported("bits is ", bits, ", but must be 2, 4 or 8"));
  return static_cast<int>(bits);
}

// [N, K].
Shape ParseWeightShape(ParseContext& context) {
  Shape shape = {context.Int("N"), context.Int("K")};
  if (shape[0] < 1 || shape[1] < 1 ||
      SaturatingMul(shape[0], SaturatingAdd(shape[1], 1 << 24)) >
          (int64_t{1} << 56)) {
    context.Fail(
        Invalid("the weights cannot have N and K of ", ShapeString(shape)));
  }
  return shape;
}

absl::StatusOr<OpPtr> ParseMatMulNBits(ParseContext& context) {
  MatMulNBitsOp op;
  const Shape shape = ParseWeightShape(context);
  op.columns = shape[0];
  op.depth = shape[1];
  op.block_size = ParseBlockSize(context, 0);
  op.bits = ParseBits(context);
  op.allow_int8 = context.Int("accuracy_level", 0) == 4;
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseUnpackBnb4(ParseContext& context) {
  UnpackBnb4Op op;
  op.shape = ParseWeightShape(context);
  op.block_size = ParseBlockSize(context, 0);
  const int64_t type = context.Int("quant_type");
  if (type != 0 && type != 1)
    return Invalid("quant_type is ", type, ", but must be 0 (FP4) or 1 (NF4)");
  op.normal_float = type == 1;
  return MakeOp(std::move(op));
}

absl::StatusOr<OpPtr> ExpandMatMulBnb4(ParseContext& context) {
  Expansion build(context);
  ValueId weights =
      build.Internal("UnpackBnb4", {context.input(1), context.input(2)},
                     context.node().attributes);
  if (context.Bool("transB", true)) weights = build.Transpose(weights, {1, 0});
  return build.Finish(build.Emit("MatMul", {context.input(0), weights}));
}

absl::StatusOr<OpPtr> ParseGatherBlockQuantized(ParseContext& context) {
  GatherBlockQuantizedOp op;
  op.gather_axis = context.Int("gather_axis", 0);
  op.quantize_axis = context.Int("quantize_axis", 1);
  op.block_size = ParseBlockSize(context, 128);
  op.bits =
      context.element_type(0) == DataType::kUint8 ? ParseBits(context) : 4;
  return MakeOp(op);
}

absl::Status CheckSize(std::string_view name, const Tensor& tensor,
                       int64_t size) {
  if (tensor.size() == size) return absl::OkStatus();
  return Invalid("the ", name, " have shape ", ShapeString(tensor.shape()),
                 ", but must have ", size, " elements");
}

}  // namespace

float MatMulNBitsOp::Zero(const Tensor* zeros, int64_t column,
                          int64_t block) const {
  if (zeros == nullptr) return static_cast<float>(1 << (bits - 1));
  if (zeros->type() == DataType::kFloat)
    return zeros->data<float>()[column * blocks() + block];
  return static_cast<float>(
      PackedField(zeros->data<uint8_t>() + column * CeilDiv(blocks() * bits, 8),
                  block, bits));
}

absl::Status MatMulNBitsOp::CheckWeights(const Tensor& weights,
                                         const Tensor& scales,
                                         const Tensor* zeros) const {
  ABSL_RETURN_IF_ERROR(CheckSize("weights", weights, columns * column_bytes()));
  ABSL_RETURN_IF_ERROR(CheckSize("scales", scales, columns * blocks()));
  if (zeros == nullptr) return absl::OkStatus();
  return CheckSize(
      "zero points", *zeros,
      columns * (zeros->type() == DataType::kUint8 ? CeilDiv(blocks() * bits, 8)
                                                   : blocks()));
}

absl::Status MatMulNBitsOp::Infer(InferContext& context) const {
  Shape shape = context.shape(kA);
  if (shape.empty() || shape.back() != depth)
    return Invalid("the input has shape ", ShapeString(shape),
                   ", but its last axis must be K, ", depth);
  ABSL_RETURN_IF_ERROR(CheckWeights(
      context.input(kWeights), context.input(kScales),
      context.has_input(kZeros) ? &context.input(kZeros) : nullptr));
  if (context.has_input(kGroups) &&
      context.input(kGroups).size() != blocks() * block_size)
    ABSL_RETURN_IF_ERROR(ExpectSize(context, kGroups, "g_idx", depth));
  ABSL_RETURN_IF_ERROR(ExpectSize(context, kBias, "bias", columns));
  shape.back() = columns;
  return context.SetOutput(0, shape);
}

absl::Status UnpackBnb4Op::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(
      CheckSize("weights", context.input(0), CeilDiv(NumElements(shape), 2)));
  ABSL_RETURN_IF_ERROR(CheckSize("scales", context.input(1),
                                 CeilDiv(NumElements(shape), block_size)));
  return context.SetOutput(0, shape);
}

absl::StatusOr<GatherBlockQuantizedOp::Geometry>
GatherBlockQuantizedOp::Resolve(const Operands& operands) const {
  Geometry geometry;
  geometry.shape = operands.shape(0);
  ABSL_ASSIGN_OR_RETURN(geometry.gather_axis,
                        NormalizeAxis(gather_axis, operands.rank(0)));
  ABSL_ASSIGN_OR_RETURN(geometry.quantize_axis,
                        NormalizeAxis(quantize_axis, operands.rank(0)));
  geometry.fields_per_element =
      operands.type(0) == DataType::kUint8 ? 8 / bits : 1;
  if (geometry.fields_per_element > 1 &&
      geometry.quantize_axis != operands.rank(0) - 1)
    return Invalid("packed data must be quantised along its last axis");
  geometry.shape.back() *= geometry.fields_per_element;
  return geometry;
}

absl::Status GatherBlockQuantizedOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Geometry geometry, Resolve(context));
  Shape parameters = geometry.shape;
  parameters[geometry.quantize_axis] =
      CeilDiv(parameters[geometry.quantize_axis], block_size);
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 2, "scales", parameters));
  parameters.back() = CeilDiv(parameters.back(), geometry.fields_per_element);
  ABSL_RETURN_IF_ERROR(ExpectShape(context, 3, "zero points", parameters));
  Shape shape = geometry.shape;
  shape.insert(shape.erase(shape.begin() + geometry.gather_axis),
               context.shape(1).begin(), context.shape(1).end());
  return context.SetOutput(0, shape);
}

void RegisterBlockWeightOps(OpRegistry& registry) {
  registry.Add(
      kMicrosoftDomain, "MatMulNBits", ParseMatMulNBits,
      "a:T, b:uint8, scales:T, zero_points?:Z, g_idx?:int32, bias?:T -> y:T; "
      "T=float|float16|bfloat16; Z=uint8|float|float16|bfloat16");
  registry.Add(kMicrosoftDomain, "MatMulBnb4", ExpandMatMulBnb4,
               "a:T, b:uint8, absmax:T -> y:T; T=float|float16|bfloat16");
  registry.Add(kInternalDomain, "UnpackBnb4", ParseUnpackBnb4,
               "b:uint8, absmax:T -> y:T; T=float|float16|bfloat16");
  registry.Add(kMicrosoftDomain, "GatherBlockQuantized",
               ParseGatherBlockQuantized,
               "data:Q, indices:I, scales:T, zero_points?:Q -> y:T; "
               "Q=int4|uint4|uint8; I=int32|int64; T=float|float16|bfloat16");
}

}  // namespace ortolan
