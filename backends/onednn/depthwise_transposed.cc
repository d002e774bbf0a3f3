// ConvTranspose with one input and one output channel per group, as upsamplers
// use it. oneDNN has only a slow path for it.

#include <algorithm>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/families.h"

namespace ortolan::onednn {
namespace {

// The inputs whose tap lands in the output.
IndexRange InputsOf(WindowAxis axis, int64_t tap) {
  std::swap(axis.input, axis.output);
  return axis.OutputsOf(tap);
}

void Scatter(const Plane& plane, const float* x, const float* weights,
             float* y) {
  const WindowAxis height = plane.height;
  const WindowAxis width = plane.width;
  for (int64_t i = 0; i < height.kernel; ++i) {
    const IndexRange rows = InputsOf(height, i);
    for (int64_t j = 0; j < width.kernel; ++j) {
      const IndexRange columns = InputsOf(width, j);
      const float weight = *weights++;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        float* line = y + height.At(row, i) * width.output;
        for (int64_t column = columns.begin; column < columns.end; ++column)
          line[width.At(column, j)] += weight * x[row * width.input + column];
      }
    }
  }
}

absl::Status RunTransposed(const ConvTransposeOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                        op.Geometry(context.shape(0), context.shape(1)));
  const Plane plane(geometry);
  const float* bias = BiasOf(context);
  context.ParallelRanges(
      plane.batch * op.group, SaturatingMul(plane.input_pixels(), plane.taps()),
      [&](IndexRange planes, int) {
        for (int64_t i = planes.begin; i < planes.end; ++i) {
          float* y = context.output(0).mutable_data<float>() +
                     i * plane.output_pixels();
          std::fill_n(y, plane.output_pixels(),
                      bias != nullptr ? bias[i % op.group] : 0);
          Scatter(
              plane, context.input(0).data<float>() + i * plane.input_pixels(),
              context.input(1).data<float>() + i % op.group * plane.taps(), y);
        }
      });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateTransposed(const ConvTransposeOp& op,
                                        const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  const Tensor* weights = request.constant(1);
  if (weights == nullptr || weights->rank() < 3 || weights->rank() > 4 ||
      weights->dim(0) != op.group || weights->dim(1) != 1) {
    return Unsupported("it is not known to be depthwise in one or two axes");
  }
  return SimpleKernel(
      [&op](RunContext& context) { return RunTransposed(op, context); });
}

}  // namespace

void AddDepthwiseTransposedKernels(KernelTable& table) {
  table.Add(CreateTransposed);
}

}  // namespace ortolan::onednn
