#include <algorithm>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/ops/channel_order.h"
#include "runtime/ops/quantized/block_weights.h"
#include "runtime/ops/quantized/integer_products.h"
#include "runtime/ops/quantized/quantize.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

using enum IntegerProductOp::Input;

// `count` zeros if the input is omitted.
template <typename T>
std::vector<T> ReadOptional(const Operands& operands, int i,
                            int64_t count = 1) {
  return operands.has_input(i) ? ReadAs<T>(operands.input(i))
                               : std::vector<T>(count);
}

// Replaces each of `values` by `map(value, index of its scale)`.
template <typename T, typename Map>
absl::Status MapByScale(const LinearQuantizationOp& op,
                        const Operands& operands, std::vector<T>& values,
                        Map map) {
  ABSL_ASSIGN_OR_RETURN(const ScaleLayout layout, op.Layout(operands));
  layout.ForEachRun({0, std::ssize(values)}, [&](const ScaleLayout::Run& run) {
    for (int64_t i = 0; i < run.elements.size(); ++i) {
      T& value = values[run.elements.begin + i];
      value = map(value, run.parameter + i * run.step);
    }
  });
  return absl::OkStatus();
}

double RoundTo(DataType type, double value) {
  if (type == DataType::kFloat) return static_cast<float>(value);
  double storage = 0;
  ConvertElements(DataType::kDouble, &value, type, &storage, 1);
  ConvertElements(type, &storage, DataType::kDouble, &value, 1);
  return value;
}

absl::Status RunQuantize(const QuantizeOp& op, RunContext& context) {
  const Tensor& y = context.output(0);
  const std::vector<double> scales = ReadAs<double>(context.input(1));
  const std::vector<double> zeros =
      ReadOptional<double>(context, 2, std::ssize(scales));
  const bool integer = IsInteger(y.type());
  const QuantizedRange range = QuantizedRange::Of(y.type());
  std::vector<double> values = ReadAs<double>(context.input(0));
  ABSL_RETURN_IF_ERROR(
      MapByScale(op, context, values, [&](double x, int64_t i) -> double {
        const double quotient =
            RoundTo(op.precision, RoundTo(op.precision, x) /
                                      RoundTo(op.precision, scales[i]));
        if (integer)
          return range.Quantize(quotient, static_cast<int32_t>(zeros[i]));
        return context.has_input(2) ? quotient + zeros[i] : quotient;
      }));
  ConvertElements(DataType::kDouble, values.data(), y.type(), y.mutable_data(),
                  y.size(), op.saturate);
  return absl::OkStatus();
}

absl::Status RunDequantize(const DequantizeOp& op, RunContext& context) {
  const std::vector<float> scales = ReadAs<float>(context.input(1));
  const std::vector<float> zeros =
      ReadOptional<float>(context, 2, std::ssize(scales));
  std::vector<float> values = ReadAs<float>(context.input(0));
  ABSL_RETURN_IF_ERROR(MapByScale(op, context, values, [&](float x, int64_t i) {
    return (x - zeros[i]) * scales[i];
  }));
  WriteFrom(values, context.output(0));
  return absl::OkStatus();
}

absl::Status RunDynamicQuantize(const DynamicQuantizeOp& /*op*/,
                                RunContext& context) {
  const absl::Span<const float> x = context.input(0).span<float>();
  const auto [scale, zero_point] = DynamicQuantizeOp::ParametersOf(x);
  DynamicQuantizeOp::Write({scale, zero_point}, context);
  for (size_t i = 0; i < x.size(); ++i) {
    context.output(0).mutable_data<uint8_t>()[i] =
        QuantizedRange{0, 255}.Quantize(x[i] / scale, zero_point);
  }
  return absl::OkStatus();
}

// Element `at(input)` of an integer product's input, or zero if it is omitted.
using ParameterIndex = absl::FunctionRef<int64_t(int input)>;

template <typename T>
T Parameter(const Operands& operands, int input, ParameterIndex at) {
  return operands.has_input(input)
             ? ElementAs<T>(operands.input(input), at(input))
             : 0;
}

// The output element that a sum of products stands for.
double FinishSum(const IntegerProductOp& op, int64_t sum,
                 const Operands& operands, ParameterIndex at) {
  const auto total =
      static_cast<int32_t>(sum + Parameter<int32_t>(operands, kSumBias, at));
  if (!operands.has_input(kXScale)) return total;
  const float scale = Parameter<float>(operands, kXScale, at) *
                      Parameter<float>(operands, kWScale, at);
  const float bias = Parameter<float>(operands, kBias, at);
  if (!operands.has_input(kYScale))
    return static_cast<float>(total) * scale + bias;
  const float y_scale = Parameter<float>(operands, kYScale, at);
  const float scaled =
      static_cast<float>(total) * (scale / y_scale) + bias / y_scale;
  const int32_t level =
      QuantizedRange::Of(operands.output(0).type())
          .Quantize(scaled, Parameter<int32_t>(operands, kYZero, at));
  return std::clamp(level, op.clamp.low, op.clamp.high);
}

absl::Status RunIntegerMatMul(const IntegerMatMulOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const MatMulGeometry geometry,
      MatMulOp::Geometry(context.shape(kX), context.shape(kW)));
  Shape strides[kInputCount];
  for (int i = 0; i < kInputCount; ++i) {
    if (i == kX || i == kW) continue;
    ABSL_ASSIGN_OR_RETURN(
        strides[i], IntegerMatMulOp::ParameterStrides(geometry, context, i));
  }
  const std::vector<int16_t> x = ReadAs<int16_t>(context.input(kX));
  const std::vector<int16_t> w = ReadAs<int16_t>(context.input(kW));
  const size_t batch_rank = geometry.batch.size();
  Shape shape = geometry.batch;
  shape.insert(shape.end(), {geometry.m, geometry.n});
  Shape index(shape.size());
  const auto at = [&](int input) { return OffsetOf(index, strides[input]); };
  std::vector<double> y(context.output(0).size());
  for (double& result : y) {
    const ShapeView batch = ShapeView(index).first(batch_rank);
    const int64_t row =
        (OffsetOf(batch, geometry.a_strides) * geometry.m + index[batch_rank]) *
        geometry.k;
    const int64_t column =
        OffsetOf(batch, geometry.b_strides) * geometry.k * geometry.n +
        index.back();
    const auto x_zero = Parameter<int32_t>(context, kXZero, at);
    const auto w_zero = Parameter<int32_t>(context, kWZero, at);
    int64_t sum = 0;
    for (int64_t k = 0; k < geometry.k; ++k)
      sum += (x[row + k] - x_zero) * (w[column + k * geometry.n] - w_zero);
    result = FinishSum(op, sum, context, at);
    NextIndex(shape, index);
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

// The values under the window at `position`, in the order of the weights.
// `image` starts at a group's first channel, and `strides` at the channel's.
void ReadPatch(const int16_t* image, ShapeView strides, int64_t channels,
               const WindowAxes& axes, ShapeView position, int32_t zero,
               std::vector<int32_t>& patch) {
  const Shape kernel = Sizes(axes, &WindowAxis::kernel);
  const int64_t taps = NumElements(kernel);
  Shape tap(kernel.size());
  for (int64_t t = 0; t < taps; ++t, NextIndex(kernel, tap)) {
    bool inside = true;
    int64_t offset = 0;
    for (size_t i = 0; i < axes.size() && inside; ++i) {
      const int64_t at = axes[i].At(position[i], tap[i]);
      inside = at >= 0 && at < axes[i].input;
      if (inside) offset += at * strides[i + 1];
    }
    for (int64_t c = 0; c < channels; ++c)
      patch[c * taps + t] = inside ? image[offset + c * strides[0]] - zero : 0;
  }
}

absl::Status RunIntegerConv(const IntegerConvOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, op.Geometry(context));
  const auto channels_first_strides = [&](const Tensor& tensor) {
    const Shape strides = ContiguousStrides(tensor.shape());
    return op.channels_last ? Permute(strides, ToChannelsFirst(tensor.rank()))
                            : strides;
  };
  const Shape x_strides = channels_first_strides(context.input(kX));
  const Shape y_strides = channels_first_strides(context.output(0));
  const std::vector<int16_t> x = ReadAs<int16_t>(context.input(kX));
  const std::vector<int16_t> w = ReadAs<int16_t>(context.input(kW));
  const int32_t x_zero = ReadOptional<int32_t>(context, kXZero)[0];
  const int64_t inputs = geometry.input_channels / geometry.group;
  const int64_t outputs = geometry.output_channels / geometry.group;
  const Shape positions = Sizes(geometry.axes, &WindowAxis::output);
  std::vector<int32_t> patch(w.size() / geometry.output_channels);
  std::vector<double> y(context.output(0).size());
  for (int64_t image = 0; image < geometry.batch; ++image) {
    Shape position(positions.size());
    do {
      for (int64_t channel = 0; channel < geometry.output_channels; ++channel) {
        if (channel % outputs == 0 && !patch.empty()) {
          ReadPatch(x.data() + image * x_strides[0] +
                        channel / outputs * inputs * x_strides[1],
                    ShapeView(x_strides).subspan(1), inputs, geometry.axes,
                    position, x_zero, patch);
        }
        const auto at = [&](int input) {
          return context.input(input).size() == 1 ? 0 : channel;
        };
        const auto w_zero = Parameter<int32_t>(context, kWZero, at);
        int64_t sum = 0;
        for (size_t i = 0; i < patch.size(); ++i)
          sum += patch[i] * (w[channel * patch.size() + i] - w_zero);
        y[image * y_strides[0] + channel * y_strides[1] +
          OffsetOf(position, ShapeView(y_strides).subspan(2))] =
            FinishSum(op, sum, context, at);
      }
    } while (NextIndex(positions, position));
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

absl::Status RunMatMulNBits(const MatMulNBitsOp& op, RunContext& context) {
  using Input = MatMulNBitsOp::Input;
  std::vector<int64_t> blocks(op.depth);
  for (int64_t k = 0; k < op.depth; ++k) {
    blocks[k] = context.has_input(Input::kGroups)
                    ? context.input(Input::kGroups).data<int32_t>()[k]
                    : k / op.block_size;
    if (blocks[k] < 0 || blocks[k] >= op.blocks())
      return Invalid("g_idx holds ", blocks[k], ", but there are ", op.blocks(),
                     " blocks");
  }
  const Tensor* zeros = context.has_input(Input::kZeros)
                            ? &context.input(Input::kZeros)
                            : nullptr;
  const std::vector<float> bias =
      ReadOptional<float>(context, Input::kBias, op.columns);
  const Tensor& a = context.input(Input::kA);
  std::vector<double> weights(op.depth);
  for (int64_t column = 0; column < op.columns; ++column) {
    const uint8_t* fields = context.input(Input::kWeights).data<uint8_t>() +
                            column * op.column_bytes();
    const float* scales =
        context.input(Input::kScales).data<float>() + column * op.blocks();
    for (int64_t k = 0; k < op.depth; ++k) {
      weights[k] = (static_cast<double>(PackedField(fields, k, op.bits)) -
                    op.Zero(zeros, column, blocks[k])) *
                   scales[blocks[k]];
    }
    for (int64_t row = 0; row < a.size() / op.depth; ++row) {
      double sum = bias[column];
      for (int64_t k = 0; k < op.depth; ++k)
        sum += a.data<float>()[row * op.depth + k] * weights[k];
      context.output(0).mutable_data<float>()[row * op.columns + column] =
          static_cast<float>(sum);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddQuantizationKernels(KernelTable& table) {
  table.Add(RunDequantize);
  table.Add(RunDynamicQuantize);
  table.Add(RunIntegerConv);
  table.Add(RunIntegerMatMul);
  table.Add(RunMatMulNBits);
  table.Add(RunQuantize);
}

}  // namespace ortolan::reference
