#include "runtime/ops/pooling.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// The offsets in a plane of what one window covers, in row-major order.
std::vector<int64_t> WindowOffsets(const WindowAxes& axes, ShapeView position) {
  std::vector<int64_t> offsets = {0};
  for (size_t i = 0; i < axes.size(); ++i) {
    const IndexRange taps = axes[i].TapsOf(position[i]);
    for (int64_t outer : std::exchange(offsets, {})) {
      for (int64_t tap = taps.begin; tap < taps.end; ++tap)
        offsets.push_back(outer * axes[i].input + axes[i].At(position[i], tap));
    }
  }
  return offsets;
}

// The taps of one window that lie in the input or in its pads.
double PaddedCount(WindowAxes axes, ShapeView position) {
  double count = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].input += std::exchange(axes[i].pad_begin, 0) + axes[i].pad_end;
    count *= static_cast<double>(axes[i].TapsOf(position[i]).size());
  }
  return count;
}

int64_t ColumnMajor(const WindowAxes& axes, int64_t offset) {
  int64_t result = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    result = result * axis->input + offset % axis->input;
    offset /= axis->input;
  }
  return result;
}

double Lowest(DataType type) {
  if (type == DataType::kUint8) return 0;
  if (type == DataType::kInt8) return std::numeric_limits<int8_t>::lowest();
  return type == DataType::kDouble ? std::numeric_limits<double>::lowest()
                                   : std::numeric_limits<float>::lowest();
}

// The offset of the first NaN, or else of the first maximum.
int64_t ArgMax(const double* plane, const std::vector<int64_t>& offsets) {
  int64_t best = offsets[0];
  for (int64_t offset : offsets) {
    if (std::isnan(plane[offset])) return offset;
    if (plane[offset] > plane[best]) best = offset;
  }
  return best;
}

absl::Status RunPool(const PoolOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes,
                        op.Axes(ShapeView(context.shape(0)).subspan(2)));
  const Shape outputs = Sizes(axes, &WindowAxis::output);
  const int64_t planes = context.shape(0)[0] * context.shape(0)[1];
  const int64_t input_size = NumElements(Sizes(axes, &WindowAxis::input));
  const int64_t output_size = NumElements(outputs);
  const std::vector<double> x = ReadAs<double>(context.input(0));
  std::vector<double> y(planes * output_size);
  std::vector<int64_t> indices(context.has_output(1) ? y.size() : 0, -1);

  Shape position(axes.size());
  for (int64_t i = 0; i < output_size; ++i, NextIndex(outputs, position)) {
    ABSL_RETURN_IF_ERROR(context.CheckCancelled());
    const std::vector<int64_t> offsets = WindowOffsets(axes, position);
    const double count = op.count_include_pad
                             ? PaddedCount(axes, position)
                             : static_cast<double>(offsets.size());
    for (int64_t p = 0; p < planes; ++p) {
      const double* plane = x.data() + p * input_size;
      double& result = y[p * output_size + i];
      if (op.kind == PoolKind::kAverage) {
        for (int64_t offset : offsets) result += plane[offset];
        // A global pool is a reduction, also over no elements.
        result /= op.global ? count : std::max(count, 1.0);
      } else if (op.kind == PoolKind::kLp) {
        for (int64_t offset : offsets)
          result += std::pow(std::abs(plane[offset]), op.p);
        result = std::pow(result, 1 / op.p);
      } else if (offsets.empty()) {
        result = op.global ? -HUGE_VAL : Lowest(context.type(0));
      } else {
        const int64_t best = ArgMax(plane, offsets);
        result = plane[best];
        if (!indices.empty())
          indices[p * output_size + i] =
              p * input_size +
              (op.column_major_indices ? ColumnMajor(axes, best) : best);
      }
    }
  }
  if (context.has_output(0)) WriteFrom(y, context.output(0));
  if (context.has_output(1)) WriteFrom(indices, context.output(1));
  return absl::OkStatus();
}

// The position of an offset in `shape`.
Shape Unravel(int64_t offset, ShapeView shape) {
  Shape index(shape.size());
  for (size_t i = shape.size(); i-- > 0; offset /= shape[i])
    index[i] = offset % shape[i];
  return index;
}

// Whether each index, counted in `shape`, lies in the window that it was pooled
// from.
bool IndicesFitWindows(const Tensor& indices, const WindowAxes& axes,
                       ShapeView shape) {
  Shape pooled(indices.rank());
  for (int64_t offset : indices.span<int64_t>()) {
    if (offset < 0 || offset >= NumElements(shape)) return false;
    const Shape index = Unravel(offset, shape);
    if (index[0] != pooled[0] || index[1] != pooled[1]) return false;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t tap = index[i + 2] - axes[i].At(pooled[i + 2], 0);
      if (tap < 0 || tap >= axes[i].kernel) return false;
    }
    NextIndex(indices.shape(), pooled);
  }
  return true;
}

// MaxPool's indices count in its input's shape, which output_shape restores.
// The specification's example counts them in the default shape instead, so that
// reading is taken where only it can be meant.
absl::Status RunMaxUnpool(const MaxUnpoolOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& indices = context.input(1);
  const Tensor& y = context.output(0);
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, op.Axes(x.shape()));
  const Shape natural = WindowOutputShape(x.dim(0), x.dim(1), axes);
  const bool count_in_natural =
      natural != y.shape() &&
      std::equal(natural.begin(), natural.end(), y.shape().begin(),
                 std::less_equal()) &&
      !IndicesFitWindows(indices, axes, y.shape()) &&
      IndicesFitWindows(indices, axes, natural);
  const Shape strides = ContiguousStrides(y.shape());
  std::memset(y.mutable_data(), 0, y.byte_size());
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t index = indices.data<int64_t>()[i];
    if (index < 0 || index >= y.size())
      return Invalid("index ", index, " lies outside the output's ", y.size(),
                     " elements");
    CopyElements(
        x, i, y,
        count_in_natural ? OffsetOf(Unravel(index, natural), strides) : index,
        1);
  }
  return absl::OkStatus();
}

}  // namespace

void AddPoolingKernels(KernelTable& table) {
  table.Add(RunPool);
  table.Add(RunMaxUnpool);
}

}  // namespace ortolan::reference
