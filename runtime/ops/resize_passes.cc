// The source positions and weights of Resize.

#include <algorithm>
#include <cmath>

#include "runtime/base/arithmetic.h"
#include "runtime/ops/interpolation.h"
#include "runtime/ops/resize.h"

namespace ortolan {
namespace {

constexpr int64_t kMaxTableEntries = int64_t{1} << 28;

// Each case ends in one division of exact terms, so that ties stay ties.
double SourceCoordinate(CoordinateMode mode, const ResizeAxis& axis,
                        int64_t position) {
  const double x = static_cast<double>(position);
  const double input = static_cast<double>(axis.input);
  const double up = axis.scale_numerator;
  const double down = axis.scale_denominator;
  switch (mode) {
    case CoordinateMode::kPytorchHalfPixel:
      if (axis.output == 1) return 0;
      [[fallthrough]];
    case CoordinateMode::kHalfPixel:
      return ((x + 0.5) * down - 0.5 * up) / up;
    case CoordinateMode::kHalfPixelSymmetric:
      return ((2 * x + 1 - static_cast<double>(axis.output)) * down +
              (input - 1) * up) /
             (2 * up);
    case CoordinateMode::kAlignCorners:
      return axis.output == 1 ? 0 : x * (input - 1) / (axis.exact_output() - 1);
    case CoordinateMode::kAsymmetric:
      return x * down / up;
    case CoordinateMode::kTfHalfPixelForNearest:
      return (x + 0.5) * down / up;
    case CoordinateMode::kTfCropAndResize: {
      if (axis.output == 1)
        return (axis.roi_begin + axis.roi_end) * (input - 1) / 2;
      const double steps = axis.exact_output() - 1;
      return (axis.roi_begin * (steps - x) + axis.roi_end * x) * (input - 1) /
             steps;
    }
  }
  return 0;
}

double Round(NearestMode mode, double x, double scale) {
  switch (mode) {
    case NearestMode::kRoundPreferFloor:
      return std::ceil(x - 0.5);
    case NearestMode::kRoundPreferCeil:
      return std::floor(x + 0.5);
    case NearestMode::kFloor:
      return std::floor(x);
    case NearestMode::kCeil:
      return std::ceil(x);
    case NearestMode::kByDirection:
      return scale < 1 ? std::ceil(x) : std::floor(x);
  }
  return x;
}

// Appends the taps of the output that lies at `x`. Antialiasing widens the
// filter by 1 / `sharpness`.
void AppendFilter(const ResizeOp& op, int64_t input, double x, double sharpness,
                  ResizePass& pass) {
  const int64_t first = static_cast<int64_t>(std::floor(x)) - pass.taps / 2 + 1;
  double total = 0;
  for (int64_t index = first; index < first + pass.taps; ++index) {
    const double distance = (static_cast<double>(index) - x) * sharpness;
    double weight = op.mode == ResizeMode::kLinear
                        ? LinearWeight(distance)
                        : CubicWeight(distance, op.cubic_coefficient);
    if (op.exclude_outside && (index < 0 || index >= input)) weight = 0;
    pass.indices.push_back(std::clamp<int64_t>(index, 0, input - 1));
    pass.weights.push_back(weight);
    total += weight;
  }
  if ((op.exclude_outside || sharpness < 1) && total != 0) {
    for (double& weight : absl::MakeSpan(pass.weights).last(pass.taps))
      weight /= total;
  }
}

absl::StatusOr<ResizePass> MakePass(const ResizeOp& op, const ResizeAxis& axis,
                                    int index) {
  ResizePass pass = {.axis = index, .output = axis.output};
  const double sharpness = op.antialias ? std::min(axis.scale(), 1.0) : 1;
  if (op.mode != ResizeMode::kNearest) {
    pass.taps = 2 * static_cast<int64_t>(std::ceil(
                        (op.mode == ResizeMode::kLinear ? 1 : 2) / sharpness));
  }
  if (SaturatingMul(pass.taps, axis.output) > kMaxTableEntries) {
    return absl::ResourceExhaustedError(
        absl::StrCat("resizing an axis of ", axis.input, " to ", axis.output,
                     " needs more than ", kMaxTableEntries, " weights"));
  }
  pass.indices.reserve(pass.taps * axis.output);
  pass.weights.reserve(pass.taps * axis.output);
  for (int64_t position = 0; position < axis.output; ++position) {
    double x = SourceCoordinate(op.coordinates, axis, position);
    if (op.coordinates == CoordinateMode::kTfCropAndResize &&
        !(x >= 0 && x <= static_cast<double>(axis.input - 1))) {
      pass.outside.push_back(position);
      x = 0;
    }
    if (op.mode == ResizeMode::kNearest) {
      pass.indices.push_back(std::clamp<int64_t>(
          static_cast<int64_t>(Round(op.nearest, x, axis.scale())), 0,
          axis.input - 1));
      pass.weights.push_back(1);
    } else {
      AppendFilter(op, axis.input, x, sharpness, pass);
    }
  }
  return pass;
}

}  // namespace

absl::StatusOr<std::vector<ResizePass>> ResizeOp::Passes(
    const Operands& operands) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ResizeAxis> geometry,
                        Geometry(operands));
  std::vector<ResizePass> passes;
  for (int i = operands.rank(0) - 1; i >= 0; --i) {
    const ResizeAxis& axis = geometry[i];
    if (axis.scale() == 1 && axis.roi_begin == 0 && axis.roi_end == 1) continue;
    ABSL_ASSIGN_OR_RETURN(passes.emplace_back(), MakePass(*this, axis, i));
  }
  // Axes shrink from the outside in, and then grow from the inside out, so that
  // the passes over the most data move the longest runs.
  auto rank = [&](const ResizePass& pass) {
    return pass.output < geometry[pass.axis].input ? pass.axis - 2 * kMaxRank
                                                   : -pass.axis;
  };
  std::sort(passes.begin(), passes.end(),
            [&](const ResizePass& a, const ResizePass& b) {
              return rank(a) < rank(b);
            });
  return passes;
}

}  // namespace ortolan
