#include "backends/common/families.h"
#include "runtime/ops/grid.h"

namespace ortolan::common {
namespace {

// The centre of a pixel, on a scale from -1 to 1.
double Coordinate(const AffineGridOp& op, int64_t index, int64_t size) {
  if (!op.align_corners)
    return static_cast<double>(2 * index + 1) / static_cast<double>(size) - 1;
  return size == 1
             ? -1
             : static_cast<double>(2 * index) / static_cast<double>(size - 1) -
                   1;
}

template <typename T>
void FillGrid(const AffineGridOp& op, const RunContext& context) {
  const Tensor& grid = context.output(0);
  const int axes = grid.rank() - 2;
  const int64_t width = grid.dim(-2);
  const double left = Coordinate(op, 0, width);
  const double spacing = Coordinate(op, 1, width) - left;
  context.ParallelRanges(
      grid.size() / (width * axes), width * axes,
      [&](IndexRange rows, int /*thread*/) {
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          // The row's y, and then its z.
          double point[2] = {};
          int64_t sample = row;
          for (int i = 1; i < axes; ++i) {
            point[i - 1] =
                Coordinate(op, sample % grid.dim(axes - i), grid.dim(axes - i));
            sample /= grid.dim(axes - i);
          }
          for (int i = 0; i < axes; ++i) {
            const T* theta =
                context.input(0).data<T>() + (sample * axes + i) * (axes + 1);
            double start = theta[0] * left + theta[axes];
            for (int j = 1; j < axes; ++j) start += theta[j] * point[j - 1];
            T* y = grid.mutable_data<T>() + row * width * axes + i;
            for (int64_t x = 0; x < width; ++x)
              y[x * axes] = static_cast<T>(start + theta[0] * spacing *
                                                       static_cast<double>(x));
          }
        }
      });
}

absl::Status RunAffineGrid(const AffineGridOp& op, RunContext& context) {
  (context.type(0) == DataType::kFloat ? FillGrid<float>
                                       : FillGrid<double>)(op, context);
  return absl::OkStatus();
}

}  // namespace

void AddAffineGridKernels(KernelTable& table) { table.Add(RunAffineGrid); }

}  // namespace ortolan::common
