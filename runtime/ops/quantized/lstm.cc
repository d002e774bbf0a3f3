#include "runtime/ops/quantized/lstm.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/expansion.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

// The node's inputs that follow LSTM's. A zero point follows each.
constexpr int kInputScales = 8;
constexpr int kRecurrenceScales = 10;

OpPtr BindAll(ParseContext& context, const std::vector<ValueId>& outputs) {
  for (int i = 0; i < 3; ++i) context.BindOutput(i, outputs[i]);
  return Expanded();
}

// Unusual cells run in float on the dequantised weights.
OpPtr ExpandToFloat(ParseContext& context, int64_t directions) {
  Expansion build(context);
  const auto real = [&](int i) {
    return build.Cast(context.input(i), DataType::kFloat);
  };
  const auto parameter = [&](int i) {
    return build.Reshape(real(i), {directions, 1, -1});
  };
  const auto dequantize = [&](int weights, int scales) {
    return build.Transpose(
        build.Emit("Mul",
                   {build.Emit("Sub", {real(weights), parameter(scales + 1)}),
                    parameter(scales)}),
        {0, 2, 1});
  };
  std::vector<ValueId> inputs = {
      context.input(RecurrentOp::kX),
      dequantize(RecurrentOp::kWeights, kInputScales),
      dequantize(RecurrentOp::kRecurrence, kRecurrenceScales)};
  for (int i = RecurrentOp::kBias; i < kInputScales; ++i)
    inputs.push_back(context.input(i));
  return BindAll(context, context.EmitMany("LSTM", std::move(inputs), 3,
                                           context.node().attributes));
}

// One product gives the input's part of every gate at every step.
ValueId ProjectInput(ParseContext& context, int64_t directions) {
  Expansion build(context);
  const ValueId weights = context.input(RecurrentOp::kWeights);
  const auto per_column = [&](int i) {
    return build.Reshape(
        build.Emit("Expand", {build.Reshape(context.input(i), {directions, -1}),
                              build.Dim(weights, 2)}),
        {-1});
  };
  ValueId bias = context.input(RecurrentOp::kBias);
  if (bias != kNoValue)
    bias = build.Reshape(
        build.Emit("ReduceSum",
                   {build.Reshape(bias, {directions, 2, -1}), build.Ints({1})}),
        {-1});
  return build.Emit(
      "com.microsoft:DynamicQuantizeMatMul",
      {context.input(RecurrentOp::kX),
       build.Reshape(build.Transpose(weights, {1, 0, 2}), {0, -1}),
       per_column(kInputScales), per_column(kInputScales + 1), bias});
}

absl::StatusOr<OpPtr> ParseDynamicQuantizeLstm(ParseContext& context) {
  QuantizedLstmOp op;
  ABSL_ASSIGN_OR_RETURN(op.lstm,
                        ParseRecurrentAttributes(context, CellKind::kLstm));
  if (!op.lstm.HasDefaultFunctions() || std::isfinite(op.lstm.clip) ||
      op.lstm.input_forget || op.lstm.batch_first ||
      context.has_input(RecurrentOp::kPeepholes)) {
    return ExpandToFloat(context, op.lstm.directions());
  }
  context.SetInput(QuantizedLstmOp::kGates,
                   ProjectInput(context, op.lstm.directions()));
  context.SetInput(QuantizedLstmOp::kWeights,
                   context.input(RecurrentOp::kRecurrence));
  context.SetInput(QuantizedLstmOp::kScales, context.input(kRecurrenceScales));
  context.SetInput(QuantizedLstmOp::kZeros,
                   context.input(kRecurrenceScales + 1));
  for (int i = kInputScales; i < context.num_inputs(); ++i)
    context.SetInput(i, kNoValue);
  return MakeOp(std::move(op));
}

}  // namespace

RecurrentGeometry QuantizedLstmOp::Geometry(const Operands& operands) const {
  return {.steps = operands.shape(kGates)[0],
          .batch = operands.shape(kGates)[1],
          .hidden = operands.shape(kWeights)[1],
          .directions = lstm.directions()};
}

void QuantizedLstmOp::ReadState(const Operands& operands, int input,
                                int64_t direction, float* rows,
                                int64_t stride) const {
  const RecurrentGeometry g = Geometry(operands);
  std::fill_n(rows, g.batch * stride, 0);
  for (int64_t sample = 0; sample < g.batch && operands.has_input(input);
       ++sample) {
    if (RecurrentOp::Length(operands, sample, g.steps) == 0) continue;
    std::copy_n(operands.input(input).data<float>() +
                    g.StateRow(direction, sample) * g.hidden,
                g.hidden, rows + sample * stride);
  }
}

void QuantizedLstmOp::WriteState(const Operands& operands, int output,
                                 int64_t direction, const float* rows,
                                 int64_t stride) const {
  const RecurrentGeometry g = Geometry(operands);
  for (int64_t sample = 0; sample < g.batch && operands.has_output(output);
       ++sample) {
    std::copy_n(rows + sample * stride, g.hidden,
                operands.output(output).mutable_data<float>() +
                    g.StateRow(direction, sample) * g.hidden);
  }
}

absl::Status QuantizedLstmOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, kGates, "X", 3));
  ABSL_RETURN_IF_ERROR(ExpectRank(context, kWeights, "R", 3));
  const RecurrentGeometry g = Geometry(context);
  const int64_t hidden = lstm.hidden_size != 0 ? lstm.hidden_size : g.hidden;
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kWeights, "R",
                  {g.directions, hidden, SaturatingMul(4, hidden)}));
  if (context.shape(kGates)[2] != g.directions * 4 * hidden)
    return Invalid("W and R must have the same directions and gates");
  if (context.input(kScales).size() != g.directions)
    ABSL_RETURN_IF_ERROR(
        ExpectShape(context, kScales, "R_scale", {g.directions, 4 * hidden}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kZeros, "R_zero_point", context.shape(kScales)));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, RecurrentOp::kLengths, "sequence_lens", {g.batch}));
  const Shape state = {g.directions, g.batch, hidden};
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, RecurrentOp::kInitialHidden, "initial_h", state));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, RecurrentOp::kInitialCell, "initial_c", state));
  ABSL_RETURN_IF_ERROR(context.SetOutput(RecurrentOp::kFinalHidden, state));
  ABSL_RETURN_IF_ERROR(context.SetOutput(RecurrentOp::kFinalCell, state));
  return context.SetOutput(RecurrentOp::kY,
                           {g.steps, g.directions, g.batch, hidden});
}

void RegisterQuantizedLstmOps(OpRegistry& registry) {
  registry.Add(kMicrosoftDomain, "DynamicQuantizeLSTM",
               ParseDynamicQuantizeLstm,
               "x:float, w:Q, r:Q, b?:float, sequence_lens?:int32, "
               "initial_h?:float, initial_c?:float, p?:float, w_scale:float, "
               "w_zero_point:Q, r_scale:float, r_zero_point:Q -> y?:float, "
               "y_h?:float, y_c?:float; Q=int8|uint8");
}

}  // namespace ortolan
