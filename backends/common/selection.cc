// Kernels whose data decides how many elements they keep.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "backends/common/elements.h"
#include "backends/common/families.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/lanes.h"
#include "runtime/tensor/convert.h"

namespace ortolan::common {
namespace {

// Input 0 and the axis to work along, which is its only one if it is flattened.
struct Slices {
  Slices(const Tensor& input, std::optional<int64_t> given)
      : data(given ? input : input.Reshaped({input.size()})),
        axis(AxisIndex(given.value_or(0), data.rank())),
        lanes(AxisLanes::Of(data.shape(), axis, axis + 1)) {}

  Tensor data;
  int axis;
  AxisLanes lanes;
};

// Makes output 0 from the slices at `positions`.
absl::Status Take(const Slices& slices, const std::vector<int64_t>& positions,
                  RunContext& context) {
  Shape shape = slices.data.shape();
  shape[slices.axis] = std::ssize(positions);
  ABSL_ASSIGN_OR_RETURN(const Tensor result, context.AllocateOutput(0, shape));
  const AxisLanes& lanes = slices.lanes;
  if (lanes.outer == 1 && lanes.inner == 1 &&
      result.type() != DataType::kString) {
    WithElementSize(ElementSize(result.type()), [&](auto size) {
      const std::byte* from = slices.data.data();
      std::byte* to = result.mutable_data();
      for (int64_t position : positions) {
        std::memcpy(to, from + position * size, size);
        to += size;
      }
    });
    return absl::OkStatus();
  }
  for (int64_t row = 0, done = 0; done < result.size(); ++row) {
    for (int64_t position : positions) {
      CopyElements(slices.data, (row * lanes.length + position) * lanes.inner,
                   result, done, lanes.inner);
      done += lanes.inner;
    }
  }
  return absl::OkStatus();
}

std::vector<int64_t> TruePositions(absl::Span<const uint8_t> flags) {
  int64_t count = 0;
  for (uint8_t flag : flags) count += flag != 0;
  std::vector<int64_t> positions(count);
  for (int64_t i = 0, found = 0; found < count; ++i) {
    positions[found] = i;
    found += flags[i] != 0;
  }
  return positions;
}

absl::Status RunCompress(const CompressOp& op, RunContext& context) {
  const Slices slices(context.input(0), op.axis);
  const std::vector<int64_t> positions =
      TruePositions(context.input(1).span<uint8_t>());
  if (!positions.empty() && positions.back() >= slices.lanes.length)
    return IndexOutOfRange(positions.back(), slices.lanes.length);
  return Take(slices, positions, context);
}

std::vector<int64_t> NonZeroPositions(const Tensor& data) {
  if (data.type() == DataType::kBool)
    return TruePositions(data.span<uint8_t>());
  const Tensor parts = RealParts(data);
  std::vector<uint8_t> flags(parts.size());
  if (data.type() == DataType::kString) {
    for (int64_t i = 0; i < data.size(); ++i)
      flags[i] = !data.data<std::string>()[i].empty();
    return TruePositions(flags);
  }
  ConvertElements(parts.type(), parts.data(), DataType::kBool, flags.data(),
                  parts.size());
  if (parts.type() != data.type()) {
    for (int64_t i = 0; i < data.size(); ++i)
      flags[i] = flags[2 * i] | flags[2 * i + 1];
    flags.resize(data.size());
  }
  return TruePositions(flags);
}

absl::Status RunNonZero(const NonZeroOp& /*op*/, RunContext& context) {
  const Tensor& data = context.input(0);
  std::vector<int64_t> positions = NonZeroPositions(data);
  ABSL_ASSIGN_OR_RETURN(
      const Tensor result,
      context.AllocateOutput(0, {data.rank(), std::ssize(positions)}));
  int64_t* coordinate = result.mutable_data<int64_t>();
  for (int64_t stride : ContiguousStrides(data.shape())) {
    // Neighbours mostly share a coordinate, which saves the division.
    int64_t index = 0;
    for (int64_t& position : positions) {
      if (stride == 1) {
        index = position;
      } else if (position < index * stride ||
                 position >= (index + 1) * stride) {
        index = position / stride;
      }
      *coordinate++ = index;
      position -= index * stride;
    }
  }
  return absl::OkStatus();
}

absl::Status SetVector(RunContext& context, int output,
                       const std::vector<int64_t>& values) {
  return context.has_output(output)
             ? context.SetOutput(output, Tensor::Vector<int64_t>(values))
             : absl::OkStatus();
}

absl::Status RunUnique(const UniqueOp& op, RunContext& context) {
  const Slices slices(context.input(0), op.axis);
  const std::vector<uint64_t> keys = OrderKeys(slices.data);
  const int64_t length = slices.lanes.length;
  const int64_t rows = keys.empty() ? 0 : slices.lanes.outer;
  const int64_t run = keys.empty() ? 0 : std::ssize(keys) / (rows * length);
  const auto less = [&](int64_t a, int64_t b) {
    for (int64_t row = 0; row < rows; ++row) {
      const uint64_t* left = &keys[(row * length + a) * run];
      const auto [x, y] =
          std::mismatch(left, left + run, &keys[(row * length + b) * run]);
      if (x != left + run) return *x < *y;
    }
    return false;
  };
  // A tensor, so that the long axis of an empty input meets the memory limit.
  ABSL_ASSIGN_OR_RETURN(const Tensor positions,
                        Tensor::Allocate(DataType::kInt64, {length}));
  const absl::Span<int64_t> order = positions.mutable_span<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), less);

  std::vector<int64_t> firsts;
  std::vector<int64_t> first_of(length);
  for (int64_t position : order) {
    if (firsts.empty() || less(firsts.back(), position))
      firsts.push_back(position);
    first_of[position] = firsts.back();
  }
  if (!op.sorted) std::sort(firsts.begin(), firsts.end());
  std::vector<int64_t> inverse(length);
  std::vector<int64_t> counts(firsts.size());
  for (int64_t i = 0; i < std::ssize(firsts); ++i) inverse[firsts[i]] = i;
  for (int64_t i = 0; i < length; ++i)
    ++counts[inverse[i] = inverse[first_of[i]]];

  ABSL_RETURN_IF_ERROR(SetVector(context, 1, firsts));
  ABSL_RETURN_IF_ERROR(SetVector(context, 2, inverse));
  ABSL_RETURN_IF_ERROR(SetVector(context, 3, counts));
  return Take(slices, firsts, context);
}

}  // namespace

void AddSelectionKernels(KernelTable& table) {
  table.Add(RunCompress);
  table.Add(RunNonZero);
  table.Add(RunUnique);
}

}  // namespace ortolan::common
