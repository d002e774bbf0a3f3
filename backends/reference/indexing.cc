#include "runtime/ops/indexing.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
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

// The runs of the data that the indices pick, in order.
struct Runs {
  std::vector<int64_t> starts;
  int64_t length = 1;
};

absl::StatusOr<int64_t> Resolve(int64_t index, int64_t size) {
  if (index < -size || index >= size) return IndexOutOfRange(index, size);
  return index < 0 ? index + size : index;
}

absl::StatusOr<Runs> SliceRuns(const RunContext& context, int64_t given_axis) {
  const int axis = AxisIndex(given_axis, context.rank(0));
  const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
  const std::vector<int64_t> indices = ReadAs<int64_t>(context.input(1));
  Runs runs{.length = lanes.inner};
  for (int64_t row = 0; row < lanes.outer; ++row) {
    for (int64_t index : indices) {
      ABSL_ASSIGN_OR_RETURN(const int64_t position,
                            Resolve(index, lanes.length));
      runs.starts.push_back((row * lanes.length + position) * lanes.inner);
    }
  }
  return runs;
}

absl::StatusOr<Runs> ElementRuns(const RunContext& context,
                                 int64_t given_axis) {
  const int axis = AxisIndex(given_axis, context.rank(0));
  const Shape strides = ContiguousStrides(context.shape(0));
  Shape others = strides;
  others[axis] = 0;
  Walk walk(context.shape(1), others);
  Runs runs;
  for (int64_t index : ReadAs<int64_t>(context.input(1))) {
    ABSL_ASSIGN_OR_RETURN(const int64_t position,
                          Resolve(index, context.shape(0)[axis]));
    runs.starts.push_back(walk.Next() + position * strides[axis]);
  }
  return runs;
}

absl::StatusOr<Runs> TupleRuns(const RunContext& context, int64_t batch_dims) {
  const ShapeView data = context.shape(0);
  const ShapeView shape = context.shape(1);
  const std::vector<int64_t> indices = ReadAs<int64_t>(context.input(1));
  const int64_t depth = shape.back();
  const int64_t tuples = NumElements(shape.first(shape.size() - 1));
  Runs runs{.length = NumElements(data.subspan(batch_dims + depth))};
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    int64_t slice = tuple / (tuples / NumElements(data.first(batch_dims)));
    for (int64_t i = 0; i < depth; ++i) {
      ABSL_ASSIGN_OR_RETURN(
          const int64_t position,
          Resolve(indices[tuple * depth + i], data[batch_dims + i]));
      slice = slice * data[batch_dims + i] + position;
    }
    runs.starts.push_back(slice * runs.length);
  }
  return runs;
}

absl::Status Gather(const absl::StatusOr<Runs>& runs, RunContext& context) {
  if (!runs.ok()) return runs.status();
  for (size_t i = 0; i < runs->starts.size(); ++i) {
    CopyElements(context.input(0), runs->starts[i], context.output(0),
                 i * runs->length, runs->length);
  }
  return absl::OkStatus();
}

absl::Status Scatter(const ScatterOp& op, const absl::StatusOr<Runs>& runs,
                     RunContext& context) {
  if (!runs.ok()) return runs.status();
  const Tensor& result = context.output(0);
  if (!op.reduction) {
    CopyElements(context.input(0), 0, result, 0, result.size());
    for (size_t i = 0; i < runs->starts.size(); ++i) {
      CopyElements(context.input(2), i * runs->length, result, runs->starts[i],
                   runs->length);
    }
    return absl::OkStatus();
  }
  WithWideType(result.type(), [&]<typename T>(T) {
    std::vector<T> values = ReadAs<T>(context.input(0));
    const std::vector<T> updates = ReadAs<T>(context.input(2));
    for (size_t i = 0; i < updates.size(); ++i) {
      T& value = values[runs->starts[i / runs->length] + i % runs->length];
      value = Combine(*op.reduction, value, updates[i]);
    }
    WriteFrom(values, result);
  });
  return absl::OkStatus();
}

absl::Status RunGather(const GatherOp& op, RunContext& context) {
  return Gather(SliceRuns(context, op.axis), context);
}

absl::Status RunGatherElements(const GatherElementsOp& op,
                               RunContext& context) {
  return Gather(ElementRuns(context, op.axis), context);
}

absl::Status RunGatherND(const GatherNDOp& op, RunContext& context) {
  return Gather(TupleRuns(context, op.batch_dims), context);
}

absl::Status RunScatterElements(const ScatterElementsOp& op,
                                RunContext& context) {
  return Scatter(op, ElementRuns(context, op.axis), context);
}

absl::Status RunScatterND(const ScatterNDOp& op, RunContext& context) {
  return Scatter(op, TupleRuns(context, 0), context);
}

absl::Status RunTopK(const TopKOp& op, RunContext& context) {
  const Tensor& data = context.input(0);
  const int axis = AxisIndex(op.axis, data.rank());
  const AxisLanes from = AxisLanes::Of(data.shape(), axis, axis + 1);
  const AxisLanes to = AxisLanes::Of(context.output(0).shape(), axis, axis + 1);
  const std::vector<uint64_t> keys = OrderKeys(data);
  std::vector<int64_t> order(from.length);
  for (int64_t lane = 0; lane < from.count(); ++lane) {
    const auto offset = [&](int64_t position) {
      return from.Start(lane) + position * from.inner;
    };
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return op.largest ? keys[offset(a)] > keys[offset(b)]
                        : keys[offset(a)] < keys[offset(b)];
    });
    for (int64_t i = 0; i < to.length; ++i) {
      const int64_t place = to.Start(lane) + i * to.inner;
      CopyElements(data, offset(order[i]), context.output(0), place, 1);
      context.output(1).mutable_data<int64_t>()[place] = order[i];
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddIndexingKernels(KernelTable& table) {
  table.Add(RunGather);
  table.Add(RunGatherElements);
  table.Add(RunGatherND);
  table.Add(RunScatterElements);
  table.Add(RunScatterND);
  table.Add(RunTopK);
}

}  // namespace ortolan::reference
