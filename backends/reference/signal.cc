#include "runtime/ops/signal.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

absl::Status RunCosineWindow(const CosineWindowOp& op, RunContext& context) {
  std::vector<double> y(context.output(0).size());
  const auto period = static_cast<double>(y.size() - !op.periodic);
  for (size_t i = 0; i < y.size(); ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    y[i] = op.coefficients[0] + op.coefficients[1] * std::cos(angle) +
           op.coefficients[2] * std::cos(2 * angle);
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

absl::Status RunMelWeightMatrix(const MelWeightMatrixOp& /*op*/,
                                RunContext& context) {
  const int64_t rows = context.output(0).dim(0);
  const int64_t bins = context.output(0).dim(1);
  auto scalar = [&](int input) {
    return ElementAs<double>(context.input(input));
  };
  const double bins_per_hertz = (scalar(1) + 1) / scalar(2);
  for (const double edge : {scalar(3), scalar(4)}) {
    if (!(edge * bins_per_hertz >= 0 &&
          edge * bins_per_hertz < static_cast<double>(rows) && edge >= 0)) {
      return Invalid("an edge of ", edge,
                     " Hz lies outside the spectrum at a sample rate of ",
                     scalar(2));
    }
  }
  // The corners of the triangles are evenly spaced on the mel scale, log(1 + f
  // / 700).
  const double lowest = std::log1p(scalar(3) / 700);
  const double spacing =
      (std::log1p(scalar(4) / 700) - lowest) / static_cast<double>(bins + 2);
  auto corner = [&](int64_t i) {
    return std::clamp<int64_t>(
        static_cast<int64_t>(
            700 * std::expm1(lowest + spacing * static_cast<double>(i)) *
            bins_per_hertz),
        0, rows - 1);
  };
  std::vector<double> y(rows * bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const int64_t left = corner(bin);
    const int64_t peak = corner(bin + 1);
    const int64_t right = corner(bin + 2);
    for (int64_t row = left; row < peak; ++row)
      y[row * bins + bin] =
          static_cast<double>(row - left) / static_cast<double>(peak - left);
    for (int64_t row = peak; row < right; ++row)
      y[row * bins + bin] =
          static_cast<double>(right - row) / static_cast<double>(right - peak);
    y[peak * bins + bin] = 1;
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

}  // namespace

void AddSignalKernels(KernelTable& table) {
  table.Add(RunCosineWindow);
  table.Add(RunMelWeightMatrix);
}

}  // namespace ortolan::reference
