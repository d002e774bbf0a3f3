#include "runtime/ops/reduction.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "backends/common/arithmetic.h"
#include "backends/common/elements.h"
#include "backends/reference/families.h"
#include "backends/reference/walk.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// The least or the greatest value of `type`.
template <typename T>
T Extreme(DataType type, bool greatest) {
  if constexpr (std::is_floating_point_v<T>) {
    return (greatest ? 1 : -1) * std::numeric_limits<T>::infinity();
  } else {
    const int spare_bits =
        type == DataType::kBool ? 63 : 64 - ElementBits(type);
    return (greatest ? std::numeric_limits<T>::max()
                     : std::numeric_limits<T>::min()) >>
           spare_bits;
  }
}

// Combines map(element, group) over each group, starting from `identity`.
template <typename T, typename Map>
std::vector<T> Fold(const Tensor& data, ShapeView kept, BinaryKind kind,
                    T identity, Map map) {
  std::vector<T> totals(NumElements(kept), identity);
  Walk groups = Walk::Broadcast(kept, data.shape());
  for (T value : ReadAs<T>(data)) {
    const int64_t group = groups.Next();
    totals[group] = Combine<T>(kind, totals[group], map(value, group));
  }
  return totals;
}

template <typename T>
std::vector<T> Reduce(ReduceKind kind, const Tensor& data, ShapeView kept) {
  const auto term = [kind](T value, int64_t /*group*/) {
    if (kind == ReduceKind::kL1)
      return value < 0 ? Combine<T>(BinaryKind::kSub, 0, value) : value;
    if (kind == ReduceKind::kSumSquare)
      return Combine(BinaryKind::kMul, value, value);
    return value;
  };
  if (kind == ReduceKind::kProd)
    return Fold<T>(data, kept, BinaryKind::kMul, 1, term);
  if (kind == ReduceKind::kMax)
    return Fold(data, kept, BinaryKind::kMax, Extreme<T>(data.type(), false),
                term);
  if (kind == ReduceKind::kMin)
    return Fold(data, kept, BinaryKind::kMin, Extreme<T>(data.type(), true),
                term);
  std::vector<T> sums = Fold<T>(data, kept, BinaryKind::kAdd, 0, term);
  const int64_t count = data.size() / std::ssize(sums);
  if (kind == ReduceKind::kMean &&
      (count != 0 || std::is_floating_point_v<T>)) {
    for (T& sum : sums) sum /= static_cast<T>(count);
  }
  return sums;
}

std::vector<double> LogSumExp(const Tensor& data, ShapeView kept) {
  std::vector<double> shifts = Reduce<double>(ReduceKind::kMax, data, kept);
  std::replace_if(
      shifts.begin(), shifts.end(),
      [](double shift) { return !std::isfinite(shift); }, 0);
  std::vector<double> sums = Fold<double>(
      data, kept, BinaryKind::kAdd, 0, [&](double value, int64_t group) {
        return std::exp(value - shifts[group]);
      });
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = std::log(sums[i]) + shifts[i];
  return sums;
}

absl::Status RunReduce(const ReduceOp& op, RunContext& context) {
  const Tensor& data = context.input(0);
  const Tensor& result = context.output(0);
  ABSL_ASSIGN_OR_RETURN(const Shape kept, op.KeptShape(context));
  if (op.kind == ReduceKind::kLogSumExp) {
    WriteFrom(LogSumExp(data, kept), result);
  } else if (op.kind == ReduceKind::kL2 || op.kind == ReduceKind::kLogSum) {
    const bool root = op.kind == ReduceKind::kL2;
    std::vector<double> sums = Reduce<double>(
        root ? ReduceKind::kSumSquare : ReduceKind::kSum, data, kept);
    for (double& sum : sums) sum = root ? std::sqrt(sum) : std::log(sum);
    WriteFrom(sums, result);
  } else {
    // A mean of narrow integers is taken before the sum could wrap.
    WithWideType(data.type(), [&]<typename T>(T) {
      WriteFrom(Reduce<T>(op.kind, data, kept), result);
    });
  }
  return absl::OkStatus();
}

absl::Status RunArgReduce(const ArgReduceOp& op, RunContext& context) {
  const int axis = AxisIndex(op.axis, context.rank(0));
  const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
  std::vector<uint64_t> keys = OrderKeys(context.input(0));
  if (!op.largest) {
    const bool floating = IsFloating(context.type(0));
    const uint64_t nan = OrderKey(std::nan(""));
    for (uint64_t& key : keys) key = floating && key == nan ? key : ~key;
  }
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const auto key = [&](int64_t position) {
      return keys[lanes.Start(lane) + position * lanes.inner];
    };
    int64_t best = 0;
    for (int64_t i = 1; i < lanes.length; ++i) {
      if (key(i) > key(best) || (key(i) == key(best) && op.last_among_equals))
        best = i;
    }
    context.output(0).mutable_data<int64_t>()[lane] = best;
  }
  return absl::OkStatus();
}

absl::Status RunCumulative(const CumulativeOp& op, RunContext& context) {
  const int axis = AxisIndex(IntsOf(context, 1)[0], context.rank(0));
  const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
  WithWideType(context.type(0), [&]<typename T>(T) {
    std::vector<T> values = ReadAs<T>(context.input(0));
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      T total = op.product ? 1 : 0;
      for (int64_t i = 0; i < lanes.length; ++i) {
        T& value =
            values[lanes.Start(lane) +
                   (op.reverse ? lanes.length - 1 - i : i) * lanes.inner];
        const T before = total;
        total = Combine(op.product ? BinaryKind::kMul : BinaryKind::kAdd, total,
                        value);
        value = op.exclusive ? before : total;
      }
    }
    WriteFrom(values, context.output(0));
  });
  return absl::OkStatus();
}

}  // namespace

void AddReductionKernels(KernelTable& table) {
  table.Add(RunArgReduce);
  table.Add(RunCumulative);
  table.Add(RunReduce);
}

}  // namespace ortolan::reference
