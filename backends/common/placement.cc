// Kernels that come down to copying and filling whole runs of elements.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "backends/common/elements.h"
#include "backends/common/families.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/lanes.h"
#include "runtime/ops/movement.h"
#include "runtime/tensor/convert.h"

namespace ortolan::common {
namespace {

absl::Status RunBitCast(const BitCastOp& /*op*/, RunContext& context) {
  const Tensor& data = context.input(0);
  const Tensor& result = context.output(0);
  if (result.type() == DataType::kBool) {
    ConvertElements(DataType::kUint8, data.data(), DataType::kBool,
                    result.mutable_data(), data.size());
  } else {
    std::memcpy(result.mutable_data(), data.data(), data.byte_size());
  }
  return absl::OkStatus();
}

absl::Status RunTrilu(const TriluOp& op, RunContext& context) {
  const Tensor& data = context.input(0);
  const Tensor& result = context.output(0);
  const int64_t rows = data.dim(-2);
  const int64_t columns = data.dim(-1);
  const int64_t diagonal =
      context.has_input(1)
          ? std::clamp(*context.input(1).data<int64_t>(), -rows, columns)
          : 0;
  context.ParallelRanges(
      data.size() / columns, columns, [&](IndexRange range, int) {
        for (int64_t row = range.begin; row < range.end; ++row) {
          const int64_t start = row * columns;
          const int64_t cut = std::clamp<int64_t>(
              row % rows + diagonal + !op.upper, 0, columns);
          const IndexRange left = {start, start + cut};
          const IndexRange right = {start + cut, start + columns};
          const IndexRange kept = op.upper ? right : left;
          const IndexRange cleared = op.upper ? left : right;
          CopyElements(data, kept.begin, result, kept.begin, kept.size());
          FillElements(result, cleared.begin, cleared.size());
        }
      });
  return absl::OkStatus();
}

absl::Status RunReverseSequence(const ReverseSequenceOp& op,
                                RunContext& context) {
  const Tensor& data = context.input(0);
  const Shape strides = ContiguousStrides(data.shape());
  const int time_axis = op.time_first ? 0 : 1;
  const int64_t steps = data.dim(time_axis);
  const auto offset = [&](int64_t batch, int64_t time) {
    return batch * strides[1 - time_axis] + time * strides[time_axis];
  };
  for (int64_t batch = 0; batch < context.input(1).size(); ++batch) {
    const int64_t length = context.input(1).data<int64_t>()[batch];
    if (length < 0 || length > steps)
      return Invalid("sequence length ", length, " is out of range for ", steps,
                     " time steps");
    for (int64_t time = 0; time < steps; ++time) {
      CopyElements(data,
                   offset(batch, time < length ? length - 1 - time : time),
                   context.output(0), offset(batch, time), strides[1]);
    }
  }
  return absl::OkStatus();
}

absl::Status RunTensorScatter(const TensorScatterOp& op, RunContext& context) {
  const Tensor& cache = context.input(0);
  const Tensor& update = context.input(1);
  const Tensor& result = context.output(0);
  const int axis = AxisIndex(op.axis, cache.rank());
  const auto [rows, capacity, inner] =
      AxisLanes::Of(cache.shape(), axis, axis + 1);
  const int64_t length = update.dim(axis);
  // The caller may have bound one tensor as both.
  if (result.data() != cache.data())
    CopyElements(cache, 0, result, 0, cache.size());
  for (int64_t row = 0; row < rows; ++row) {
    int64_t start =
        context.has_input(2)
            ? context.input(2).data<int64_t>()[row / (rows / cache.dim(0))]
            : 0;
    if (op.circular) {
      start = (start % capacity + capacity) % capacity;
    } else if (start < 0 || start > capacity - length) {
      return Invalid("cannot write ", length, " positions from index ", start,
                     " in a cache of ", capacity);
    }
    const int64_t head = std::min(length, capacity - start);
    CopyElements(update, row * length * inner, result,
                 (row * capacity + start) * inner, head * inner);
    CopyElements(update, (row * length + head) * inner, result,
                 row * capacity * inner, (length - head) * inner);
  }
  return absl::OkStatus();
}

absl::Status RunOneHot(const OneHotOp& op, RunContext& context) {
  const Tensor& values = context.input(2);
  const Tensor& result = context.output(0);
  const int axis = AxisIndex(op.axis, result.rank());
  const AxisLanes lanes = AxisLanes::Of(result.shape(), axis, axis + 1);
  const std::vector<int64_t> indices = ReadAs<int64_t>(context.input(0));
  const bool from_end =
      op.negative_indices && !IsUnsignedInteger(context.type(0));
  FillElements(result, 0, result.size(), values.data());
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const int64_t index =
        indices[lane] + (indices[lane] < 0 && from_end ? lanes.length : 0);
    if (index >= 0 && index < lanes.length)
      CopyElements(values, 1, result, lanes.Start(lane) + index * lanes.inner,
                   1);
  }
  return absl::OkStatus();
}

}  // namespace

void AddPlacementKernels(KernelTable& table) {
  table.Add(RunBitCast);
  table.Add(RunOneHot);
  table.Add(RunReverseSequence);
  table.Add(RunTensorScatter);
  table.Add(RunTrilu);
}

}  // namespace ortolan::common
