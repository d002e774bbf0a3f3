#include "runtime/ops/softmax.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// Lets `transform` rewrite each lane.
absl::Status MapLanes(const LaneOp& op, RunContext& context,
                      absl::FunctionRef<void(std::vector<double>&)> transform) {
  const AxisLanes lanes = op.Lanes(context.shape(0));
  std::vector<double> values = ReadAs<double>(context.input(0));
  std::vector<double> lane(lanes.length);
  for (int64_t index = 0; index < lanes.count(); ++index) {
    double* first = values.data() + lanes.Start(index);
    for (int64_t i = 0; i < lanes.length; ++i) lane[i] = first[i * lanes.inner];
    transform(lane);
    for (int64_t i = 0; i < lanes.length; ++i) first[i * lanes.inner] = lane[i];
  }
  WriteFrom(values, context.output(0));
  return absl::OkStatus();
}

absl::Status RunSoftmax(const SoftmaxOp& op, RunContext& context) {
  return MapLanes(op, context, [&](std::vector<double>& lane) {
    const double largest = *std::max_element(lane.begin(), lane.end());
    double sum = 0;
    for (double x : lane) sum += std::exp(x - largest);
    for (double& x : lane)
      x = op.log ? x - largest - std::log(sum) : std::exp(x - largest) / sum;
  });
}

absl::Status RunHardmax(const HardmaxOp& op, RunContext& context) {
  return MapLanes(op, context, [](std::vector<double>& lane) {
    // NaN counts as the largest, as in ArgMax.
    const auto largest = std::max_element(
        lane.begin(), lane.end(),
        [](double a, double b) { return !std::isnan(a) && !(a >= b); });
    std::fill(lane.begin(), lane.end(), 0);
    *largest = 1;
  });
}

}  // namespace

void AddSoftmaxKernels(KernelTable& table) {
  table.Add(RunSoftmax);
  table.Add(RunHardmax);
}

}  // namespace ortolan::reference
