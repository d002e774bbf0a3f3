#include "runtime/ops/normalization.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/ops/lanes.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

void WriteIfWanted(const std::vector<double>& values, const RunContext& context,
                   int output) {
  if (context.has_output(output)) WriteFrom(values, context.output(output));
}

// Statistics of the elements that share a position on the middle axis of
// [outer, length, inner].
struct Moments {
  Moments(const std::vector<double>& x, AxisLanes layout, bool centred = true)
      : mean(layout.length), variance(layout.length) {
    const auto count = static_cast<double>(layout.count());
    if (centred) {
      for (int64_t i = 0; i < std::ssize(x); ++i)
        mean[i / layout.inner % layout.length] += x[i];
      for (double& sum : mean) sum /= count;
    }
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t set = i / layout.inner % layout.length;
      variance[set] += (x[i] - mean[set]) * (x[i] - mean[set]);
    }
    for (double& sum : variance) sum /= count;
  }

  std::vector<double> mean;
  std::vector<double> variance;
};

std::vector<double> InverseDeviations(std::vector<double> variance,
                                      double epsilon) {
  for (double& value : variance) value = 1 / std::sqrt(value + epsilon);
  return variance;
}

absl::Status RunBatchNorm(const BatchNormOp& op, RunContext& context) {
  const int rank = context.rank(0);
  const AxisLanes layout =
      AxisLanes::Of(context.shape(0), 1, op.spatial ? std::min(rank, 2) : rank);
  std::vector<double> x = ReadAs<double>(context.input(0));
  const std::vector<double> scale = ReadAs<double>(context.input(1));
  const std::vector<double> bias = ReadAs<double>(context.input(2));
  std::vector<double> mean = ReadAs<double>(context.input(3));
  std::vector<double> variance = ReadAs<double>(context.input(4));
  if (op.training) {
    const Moments batch(x, layout);
    for (int64_t c = 0; c < layout.length; ++c) {
      mean[c] = std::lerp(batch.mean[c], mean[c], double{op.momentum});
      variance[c] =
          std::lerp(batch.variance[c], variance[c], double{op.momentum});
    }
    WriteIfWanted(mean, context, 1);
    WriteIfWanted(variance, context, 2);
    WriteIfWanted(batch.mean, context, 3);
    WriteIfWanted(batch.variance, context, 4);
    mean = batch.mean;
    variance = batch.variance;
  }
  const std::vector<double> inverse = InverseDeviations(variance, op.epsilon);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t c = i / layout.inner % layout.length;
    x[i] = (x[i] - mean[c]) * inverse[c] * scale[c] + bias[c];
  }
  WriteIfWanted(x, context, 0);
  return absl::OkStatus();
}

absl::Status RunLayerNorm(const LayerNormOp& op, RunContext& context) {
  const Shape& shape = context.shape(0);
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        NormalizeAxis(op.axis, context.rank(0)));
  const AxisLanes layout = AxisLanes::Of(shape, 0, axis);
  std::vector<double> x = ReadAs<double>(context.input(0));
  const std::vector<double> scale = ReadAs<double>(context.input(1));
  const std::vector<double> bias = context.has_input(2)
                                       ? ReadAs<double>(context.input(2))
                                       : std::vector<double>{0};
  const Shape scale_strides = BroadcastStrides(context.shape(1), shape);
  const Shape bias_strides = BroadcastStrides(
      context.has_input(2) ? context.shape(2) : Shape(), shape);
  const Moments moments(x, layout, !op.rms);
  const std::vector<double> inverse =
      InverseDeviations(moments.variance, op.epsilon);
  Shape index(shape.size());
  for (int64_t i = 0; i < std::ssize(x); ++i, NextIndex(shape, index)) {
    const int64_t row = i / layout.inner;
    x[i] = (x[i] - moments.mean[row]) * inverse[row] *
               scale[OffsetOf(index, scale_strides)] +
           bias[OffsetOf(index, bias_strides)];
  }
  WriteIfWanted(x, context, 0);
  WriteIfWanted(moments.mean, context, 1);
  WriteIfWanted(inverse, context, 2);
  return absl::OkStatus();
}

absl::Status RunGroupNorm(const GroupNormOp& op, RunContext& context) {
  std::vector<double> x = ReadAs<double>(context.input(0));
  const std::vector<double> scale = ReadAs<double>(context.input(1));
  const std::vector<double> bias = ReadAs<double>(context.input(2));
  const int64_t batch = context.shape(0)[0];
  const int64_t groups = batch * op.Groups(context.shape(0)[1]);
  const int64_t group_size = std::ssize(x) / groups;
  const int64_t parameter_span = std::ssize(x) / batch / std::ssize(scale);
  const Moments moments(x, {1, groups, group_size});
  const std::vector<double> inverse =
      InverseDeviations(moments.variance, op.epsilon);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t group = i / group_size;
    const int64_t parameter = i / parameter_span % std::ssize(scale);
    x[i] = (x[i] - moments.mean[group]) * inverse[group] * scale[parameter] +
           bias[parameter];
  }
  WriteFrom(x, context.output(0));
  return absl::OkStatus();
}

absl::Status RunLpNorm(const LpNormOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        NormalizeAxis(op.axis, context.rank(0)));
  const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
  std::vector<double> values = ReadAs<double>(context.input(0));
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    double* x = values.data() + lanes.Start(lane);
    double sum = 0;
    for (int64_t i = 0; i < lanes.length; ++i)
      sum += op.p == 1 ? std::abs(x[i * lanes.inner])
                       : x[i * lanes.inner] * x[i * lanes.inner];
    const double norm = op.p == 1 ? sum : std::sqrt(sum);
    for (int64_t i = 0; i < lanes.length; ++i)
      x[i * lanes.inner] = norm == 0 ? 0 : x[i * lanes.inner] / norm;
  }
  WriteFrom(values, context.output(0));
  return absl::OkStatus();
}

absl::Status RunLrn(const LrnOp& op, RunContext& context) {
  const AxisLanes lanes = AxisLanes::Of(context.shape(0), 1, 2);
  const std::vector<double> x = ReadAs<double>(context.input(0));
  std::vector<double> y(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t c = i / lanes.inner % lanes.length;
    double sum = 0;
    for (int64_t d = -std::min(c, (op.size - 1) / 2);
         d <= std::min(lanes.length - 1 - c, op.size / 2); ++d) {
      sum += x[i + d * lanes.inner] * x[i + d * lanes.inner];
    }
    y[i] =
        x[i] / std::pow(op.bias + op.alpha / static_cast<double>(op.size) * sum,
                        op.beta);
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

}  // namespace

void AddNormalizationKernels(KernelTable& table) {
  table.Add(RunBatchNorm);
  table.Add(RunLayerNorm);
  table.Add(RunGroupNorm);
  table.Add(RunLpNorm);
  table.Add(RunLrn);
}

}  // namespace ortolan::reference
