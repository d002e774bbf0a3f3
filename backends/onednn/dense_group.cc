// Several products of one input, as one step.

#include <algorithm>
#include <vector>

#include "backends/onednn/blocking.h"
#include "backends/onednn/dense.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

int WeightsInput(int member) { return 1 + 2 * member; }
int BiasInput(int member) { return 2 + 2 * member; }

Step GroupStep(const DenseGroupOp& op, const PrepareContext& context) {
  const int members = static_cast<int>(op.members.size());
  const int64_t rows = context.output(0).size() / context.output(0).dim(-1);
  std::vector<Blocking> blockings;
  int threads = 1;
  int64_t rounds = 1;
  double flops = 0;
  for (const DenseOp& member : op.members) {
    const Panels weights = member.packed->panels.For(rows);
    const Blocking& blocks = blockings.emplace_back(
        rows, weights.depth, weights.columns, context.threads(), false,
        weights.balanced() || weights.paired);
    threads = std::max(threads, blocks.threads());
    rounds = std::max(rounds, blocks.count());
    flops += 2.0 * rows * weights.depth * weights.columns;
  }
  // The members take turns, so a thread gets the same heads of each.
  const auto run = [=, &op](RunContext& context) {
    ParallelFor(threads, rounds * members, [&](int64_t task, int) {
      const int i = static_cast<int>(task % members);
      const Panels weights = op.members[i].packed->panels.For(rows);
      const Product product{
          .a = context.input(0).data<float>(),
          .a_stride = weights.depth,
          .rows = rows,
          .b = weights,
          .c = context.output(i).mutable_data<float>(),
          .c_stride = weights.columns,
          .bias = context.has_input(BiasInput(i))
                      ? context.input(BiasInput(i)).data<float>()
                      : nullptr};
      const IndexRange blocks =
          SplitSpread(blockings[i].count(), rounds, task / members);
      for (int64_t index = blocks.begin; index < blocks.end; ++index) {
        const Blocking::Block block = blockings[i][index];
        MultiplyBlock(product, block.rows, block.columns);
      }
    });
    return absl::OkStatus();
  };
  return {.run = run, .flops = flops};
}

}  // namespace

absl::StatusOr<Kernel> CreateDenseGroup(const DenseGroupOp& op,
                                        const KernelRequest& request) {
  Kernel kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        return GroupStep(op, context);
      }};
  for (int i = 0; i < std::ssize(op.members); ++i) {
    ABSL_RETURN_IF_ERROR(op.members[i].Pack(*request.constant(WeightsInput(i)),
                                            request.options()));
    kernel.absorbed_inputs |= InputMask(WeightsInput(i));
  }
  return kernel;
}

absl::Status DenseGroupOp::Infer(InferContext& context) const {
  for (int i = 0; i < std::ssize(members); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const Shape shape,
        members[i].ProductShape(context.shape(0),
                                context.shape(WeightsInput(i))));
    ABSL_RETURN_IF_ERROR(context.SetOutput(i, shape));
  }
  return absl::OkStatus();
}

}  // namespace ortolan::onednn
