#include "abi/plugin/lent_kernel.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/base/arithmetic.h"

namespace ortolan::plugin {
namespace {

constexpr int kStandardOpset = 20;
// Enough work to hide the cost of a call, in a piece that fits the L2 cache.
constexpr int64_t kElementsPerTask = 1 << 15;

using Values = absl::InlinedVector<Value, 3>;

absl::Status Run(const Session& session, const Values& inputs,
                 Values& outputs) {
  absl::InlinedVector<const Value*, 3> feeds;
  for (const Value& input : inputs) feeds.push_back(&input);
  return session.RunInto(feeds, absl::MakeSpan(outputs));
}

// Keeps the rank, so that an axis attribute keeps its meaning.
Tensor SliceRows(const Tensor& tensor, int row_axis, IndexRange rows) {
  Shape shape = tensor.shape();
  std::fill_n(shape.begin(), row_axis, 1);
  const size_t row_bytes = NumElements(shape) * ElementSize(tensor.type());
  shape[row_axis - 1] = rows.size();
  return {tensor.type(), shape, tensor.mutable_data() + rows.begin * row_bytes};
}

struct SlicedRun {
  absl::Status RunTask(int64_t task) const {
    const IndexRange slice{task * rows_per_task,
                           std::min(rows, (task + 1) * rows_per_task)};
    Values own_inputs = inputs;
    own_inputs[0] = SliceRows(inputs[0].tensor(), row_axis, slice);
    Values own_outputs;
    for (const Value& output : outputs)
      own_outputs.push_back(SliceRows(output.tensor(), row_axis, slice));
    return Run(session, own_inputs, own_outputs);
  }

  const Session& session;
  const Values& inputs;
  const Values& outputs;
  int row_axis;
  int64_t rows;
  int64_t rows_per_task;
  std::vector<absl::Status> statuses;
};

}  // namespace

absl::StatusOr<LentKernel> LentKernel::Create(Host host, NodeSpec node,
                                              const NodeArguments& arguments,
                                              std::optional<int64_t> row_axis) {
  ABSL_ASSIGN_OR_RETURN(Session session,
                        MakeNodeSession(std::move(node), kStandardOpset,
                                        arguments, {.threads = 1}));
  return LentKernel(host, std::move(session), arguments, row_axis);
}

absl::Status LentKernel::Compute(OrtKernelContext* context) const {
  Values inputs;
  for (size_t i = 0; i < arguments_.inputs.size(); ++i) {
    if (!arguments_.inputs[i].known()) continue;
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), host_.Input(context, i));
  }
  const Tensor& x = inputs[0].tensor();
  int row_axis = x.rank();
  if (row_axis_) {
    ABSL_ASSIGN_OR_RETURN(row_axis, NormalizeAxis(*row_axis_, x.rank()));
  }

  Values outputs;
  Shape one_per_row = x.shape();
  std::fill(one_per_row.begin() + row_axis, one_per_row.end(), 1);
  for (size_t i = 0; i < arguments_.outputs.size(); ++i) {
    if (!arguments_.outputs[i]) continue;
    ABSL_ASSIGN_OR_RETURN(
        outputs.emplace_back(),
        i == 0 ? host_.Output(context, i, x.type(), x.shape())
               : host_.Output(context, i, DataType::kFloat, one_per_row));
  }

  const int64_t rows = NumElements(one_per_row);
  const bool rows_share_parameters =
      std::all_of(inputs.begin() + 1, inputs.end(), [&](const Value& input) {
        return input.tensor().rank() <= x.rank() - row_axis;
      });
  if (x.size() < 2 * kElementsPerTask || rows == 1 || !rows_share_parameters)
    return Run(session_, inputs, outputs);

  SlicedRun run{session_, inputs, outputs,
                row_axis, rows,   CeilDiv(kElementsPerTask, x.size() / rows)};
  run.statuses.resize(CeilDiv(rows, run.rows_per_task));
  const auto body = [](void* data, size_t task) {
    auto& run = *static_cast<SlicedRun*>(data);
    run.statuses[task] = CatchExceptions(
        [&] { return run.RunTask(static_cast<int64_t>(task)); });
  };
  absl::Status status = host_.Check(host_->KernelContext_ParallelFor(
      context, body, run.statuses.size(), 0, &run));
  for (const absl::Status& task : run.statuses) status.Update(task);
  return status;
}

}  // namespace ortolan::plugin
