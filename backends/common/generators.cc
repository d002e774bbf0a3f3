// Kernels that make a tensor from shapes and scalars.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backends/common/elements.h"
#include "backends/common/families.h"
#include "runtime/ops/generator.h"
#include "runtime/ops/shape.h"
#include "runtime/tensor/convert.h"

namespace ortolan::common {
namespace {

absl::Status RunShape(const ShapeOp& op, RunContext& context) {
  const IndexRange axes = op.Axes(context.rank(0));
  std::copy_n(context.shape(0).begin() + axes.begin, axes.size(),
              context.output(0).mutable_data<int64_t>());
  return absl::OkStatus();
}

absl::Status RunDimensions(const DimensionsOp& op, RunContext& context) {
  int64_t* next = context.output(0).mutable_data<int64_t>();
  for (const DimensionsOp::Part& part : op.parts) {
    if (part.input < 0) {
      *next++ = part.constant;
      continue;
    }
    const IndexRange axes = part.axes.Axes(context.rank(part.input));
    next = std::copy_n(context.shape(part.input).begin() + axes.begin,
                       axes.size(), next);
  }
  return absl::OkStatus();
}

absl::Status RunSize(const SizeOp& /*op*/, RunContext& context) {
  *context.output(0).mutable_data<int64_t>() = context.input(0).size();
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateConstantOfShape(const ConstantOfShapeOp& op,
                                             const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const Tensor value,
                        ConvertTensor(op.value, request.output_type(0)));
  const bool zero =
      std::all_of(value.data(), value.data() + value.byte_size(),
                  [](std::byte byte) { return byte == std::byte{0}; });
  return SimpleKernel([value, zero](RunContext& context) {
    const Tensor& result = context.output(0);
    context.ParallelRanges(
        result.size() / 4 + 1, 1, [&](IndexRange quads, int) {
          const int64_t end = std::min(4 * quads.end, result.size());
          FillElements(result, 4 * quads.begin, end - 4 * quads.begin,
                       zero ? nullptr : value.data());
        });
    return absl::OkStatus();
  });
}

// Computes in `Wide`, which is unsigned for integers so that it may wrap.
template <typename T, typename Wide>
void FillRange(RunContext& context) {
  const auto start = static_cast<Wide>(*context.input(0).data<T>());
  const auto delta = static_cast<Wide>(*context.input(2).data<T>());
  T* values = context.output(0).mutable_data<T>();
  const int64_t count = context.output(0).size();
  Wide next = start;
  for (int64_t i = 0; i < count; ++i, next += delta) {
    // Repeated addition would gather rounding errors.
    values[i] = static_cast<T>(
        std::is_integral_v<T> ? next : start + static_cast<Wide>(i) * delta);
  }
}

absl::Status RunRange(const RangeOp& /*op*/, RunContext& context) {
  switch (context.type(0)) {
    case DataType::kFloat:
      FillRange<float, double>(context);
      break;
    case DataType::kDouble:
      FillRange<double, double>(context);
      break;
    case DataType::kInt16:
      FillRange<int16_t, uint32_t>(context);
      break;
    case DataType::kInt32:
      FillRange<int32_t, uint32_t>(context);
      break;
    case DataType::kInt64:
      FillRange<int64_t, uint64_t>(context);
      break;
    default:
      return Unsupported("no range of ", context.type(0));
  }
  return absl::OkStatus();
}

absl::Status RunEye(const EyeOp& op, RunContext& context) {
  const Tensor& eye = context.output(0);
  ABSL_ASSIGN_OR_RETURN(const Tensor one,
                        ConvertTensor(Tensor::Scalar(1.0), eye.type()));
  FillElements(eye, 0, eye.size());
  for (int64_t row = 0; row < eye.dim(0); ++row) {
    const int64_t column = row + op.diagonal;
    if (column >= 0 && column < eye.dim(1))
      CopyElements(one, 0, eye, row * eye.dim(1) + column, 1);
  }
  return absl::OkStatus();
}

}  // namespace

void AddGeneratorKernels(KernelTable& table) {
  table.Add(CreateConstantOfShape);
  table.Add(RunDimensions);
  table.Add(RunEye);
  table.Add(RunRange);
  table.Add(RunShape);
  table.Add(RunSize);
}

}  // namespace ortolan::common
