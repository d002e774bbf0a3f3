#include "runtime/ops/resize.h"

#include <utility>
#include <vector>

#include "backends/reference/families.h"
#include "backends/reference/samples.h"
#include "runtime/ops/lanes.h"

namespace ortolan::reference {
namespace {

// Moves elements as they are, so that every type stays exact.
absl::Status ResizeNearest(const std::vector<ResizePass>& passes,
                           const Tensor& fill, RunContext& context) {
  Tensor x = context.input(0);
  for (const ResizePass& pass : passes) {
    Shape shape = x.shape();
    const AxisLanes lanes = AxisLanes::Of(shape, pass.axis, pass.axis + 1);
    shape[pass.axis] = pass.output;
    ABSL_ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(x.type(), shape));
    for (int64_t outer = 0; outer < lanes.outer; ++outer) {
      for (int64_t i = 0; i < pass.output; ++i) {
        CopyElements(x, (outer * lanes.length + pass.indices[i]) * lanes.inner,
                     y, (outer * pass.output + i) * lanes.inner, lanes.inner);
      }
      for (int64_t i : pass.outside) {
        for (int64_t j = 0; j < lanes.inner; ++j)
          CopyElements(fill, 0, y, (outer * pass.output + i) * lanes.inner + j,
                       1);
      }
    }
    x = std::move(y);
  }
  CopyElements(x, 0, context.output(0), 0, x.size());
  return absl::OkStatus();
}

void ResizeSmoothly(const std::vector<ResizePass>& passes, double fill,
                    RunContext& context) {
  const int64_t components = Components(context.type(0));
  std::vector<double> x = ReadSamples(context.input(0));
  Shape shape = context.shape(0);
  for (const ResizePass& pass : passes) {
    const AxisLanes lanes = AxisLanes::Of(shape, pass.axis, pass.axis + 1);
    const int64_t inner = lanes.inner * components;
    shape[pass.axis] = pass.output;
    std::vector<double> y(lanes.outer * pass.output * inner);
    for (int64_t outer = 0; outer < lanes.outer; ++outer) {
      double* block = y.data() + outer * pass.output * inner;
      for (int64_t tap = 0; tap < pass.output * pass.taps; ++tap) {
        const double* from =
            x.data() + (outer * lanes.length + pass.indices[tap]) * inner;
        double* to = block + tap / pass.taps * inner;
        for (int64_t j = 0; j < inner; ++j)
          to[j] += pass.weights[tap] * from[j];
      }
      for (int64_t i : pass.outside) {
        for (int64_t j = 0; j < inner; ++j)
          block[i * inner + j] = j % components == 0 ? fill : 0;
      }
    }
    x = std::move(y);
  }
  WriteSamples(std::move(x), context.output(0));
}

absl::Status RunResize(const ResizeOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ResizePass> passes,
                        op.Passes(context));
  if (op.mode != ResizeMode::kNearest && !passes.empty()) {
    ResizeSmoothly(passes, op.extrapolation_value, context);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor fill,
                        SampleOf(context.type(0), op.extrapolation_value));
  return ResizeNearest(passes, fill, context);
}

}  // namespace

void AddResizeKernels(KernelTable& table) { table.Add(RunResize); }

}  // namespace ortolan::reference
