#include "runtime/ops/grid.h"

#include <cmath>
#include <utility>
#include <vector>

#include "backends/reference/families.h"
#include "backends/reference/samples.h"
#include "backends/reference/stencil.h"
#include "runtime/ops/interpolation.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

std::vector<Stencil::Tap> TapsAt(const GridSampleOp& op, double position,
                                 int64_t size) {
  if (op.mode == ResizeMode::kNearest)
    return {{op.Pixel(std::llrint(position), size)}};
  const double below = std::floor(position);
  const int reach = op.mode == ResizeMode::kLinear ? 1 : 2;
  std::vector<Stencil::Tap> taps;
  for (int i = 1 - reach; i <= reach; ++i) {
    const double distance = position - below - i;
    taps.push_back({op.Pixel(static_cast<int64_t>(below) + i, size),
                    reach == 1 ? LinearWeight(distance)
                               : CubicWeight(distance, op.kCubicCoefficient)});
  }
  return taps;
}

// False if a coordinate of the point is NaN.
bool BuildStencil(const GridSampleOp& op, const Tensor& grid, int64_t point,
                  ShapeView image, Stencil& stencil) {
  stencil.Reset();
  for (int64_t axis = 0; axis < std::ssize(image); ++axis) {
    const int64_t index = (point + 1) * std::ssize(image) - 1 - axis;
    const double position =
        grid.type() == DataType::kDouble
            ? op.Position(grid.data<double>()[index], image[axis])
            : op.Position(grid.data<float>()[index], image[axis]);
    if (std::isnan(position)) return false;
    stencil.AddAxis(image[axis], TapsAt(op, position, image[axis]));
  }
  return true;
}

absl::Status RunGridSample(const GridSampleOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& y = context.output(0);
  const ShapeView image = ShapeView(x.shape()).subspan(2);
  const int64_t pixels = NumElements(image);
  const int64_t channels = x.dim(1);
  const int64_t points = y.size() / x.dim(0) / channels;
  // The nearest pixel moves as it is, so that every type stays exact.
  const bool copies = op.mode == ResizeMode::kNearest;
  const int64_t parts = Components(x.type());
  const std::vector<double> samples =
      copies ? std::vector<double>() : ReadSamples(x);
  std::vector<double> results(copies ? 0 : y.size() * parts);
  ABSL_ASSIGN_OR_RETURN(const Tensor zero, SampleOf(x.type(), 0));
  ABSL_ASSIGN_OR_RETURN(const Tensor nan, SampleOf(x.type(), NAN));

  Stencil stencil;
  for (int64_t point = 0; point < x.dim(0) * points; ++point) {
    const bool valid =
        BuildStencil(op, context.input(1), point, image, stencil);
    for (int64_t plane = point / points * channels;
         plane < (point / points + 1) * channels; ++plane) {
      const int64_t to = plane * points + point % points;
      if (!copies) {
        for (int64_t part = 0; part < parts; ++part)
          results[to * parts + part] =
              valid ? stencil.Apply(
                          samples.data() + plane * pixels * parts + part, parts)
                    : NAN;
      } else if (valid && !stencil.taps().empty()) {
        CopyElements(x, plane * pixels + stencil.taps()[0].index, y, to, 1);
      } else {
        CopyElements(valid ? zero : nan, 0, y, to, 1);
      }
    }
  }
  if (!copies) WriteSamples(std::move(results), y);
  return absl::OkStatus();
}

}  // namespace

void AddGridKernels(KernelTable& table) { table.Add(RunGridSample); }

}  // namespace ortolan::reference
