#include "backends/onednn/product_steps.h"

#include <functional>
#include <utility>

#include "backends/onednn/patches.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {

static_assert(kPatchSlack * sizeof(float) <= RowStep::kReadableBytes);

ProductSteps::ProductSteps(const OpWithEpilogue& op,
                           const PrepareContext& context, ShapeView raw_shape,
                           Panels weights, const std::optional<Plane>& plane)
    : rows_(NumElements(raw_shape) / weights.columns),
      weights_(weights.For(rows_)),
      plane_(plane && plane->IsPointwise() ? std::nullopt : plane),
      epilogue_(op.epilogue, context, raw_shape),
      blocks_(rows_, weights.depth, weights.columns, context.threads(),
              plane_.has_value(), weights_.balanced() || weights.paired) {}

size_t ProductSteps::patch_bytes() const {
  if (!plane_) return 0;
  return (blocks_.most_rows() * weights_.depth + kPatchSlack) * sizeof(float);
}

Step ProductSteps::Whole() && {
  Step step{.scratch_bytes = epilogue_.scratch_bytes(),
            .thread_scratch_bytes = patch_bytes(),
            .flops = 2.0 * rows_ * weights_.depth * weights_.columns};
  step.run = [steps = std::move(*this)](RunContext& context) {
    steps.Run(context);
    return absl::OkStatus();
  };
  return step;
}

std::optional<RowStep> ProductSteps::ByRows(const Operands& operands) && {
  const std::optional<uint64_t> row_inputs = epilogue_.RowInputs(operands);
  if (!row_inputs) return std::nullopt;
  RowStep step{.row_inputs = *row_inputs,
               .least_rows = LeastRowsFor(weights_.depth * weights_.columns),
               .scratch_bytes = patch_bytes()};
  if (plane_) {
    step.window = std::bind_front(&Plane::InputsOf, *plane_);
    step.row_unit = plane_->row_unit();
  }
  step.run = std::bind_front(&ProductSteps::RunRows, std::move(*this));
  return step;
}

void ProductSteps::RunBlock(const RunContext& context,
                            const Epilogue::Run& tail, Blocking::Block block,
                            const float* patches) const {
  const int64_t offset = block.rows.begin * weights_.columns;
  Product product{.a = plane_ ? patches
                              : context.input(0).data<float>() +
                                    block.rows.begin * weights_.depth,
                  .a_stride = weights_.depth,
                  .rows = block.rows.size(),
                  .b = weights_,
                  .c = tail.raw() + offset,
                  .c_stride = weights_.columns,
                  .bias = BiasOf(context),
                  .finish = tail.finish()};
  if (product.finish.residual != nullptr) product.finish.residual += offset;
  MultiplyBlock(product, {0, product.rows}, block.columns);
  tail.Block(block.rows, block.columns);
}

void ProductSteps::Run(const RunContext& context) const {
  const Epilogue::Run tail = epilogue_.Begin(context);
  // The first row of the patches that each thread holds.
  absl::InlinedVector<int64_t, 16> gathered(blocks_.threads(), -1);
  ParallelFor(
      blocks_.threads(), blocks_.count(), [&](int64_t index, int thread) {
        const Blocking::Block block = blocks_[index];
        float* patches = context.thread_scratch<float>(thread);
        if (plane_ && std::exchange(gathered[thread], block.rows.begin) !=
                          block.rows.begin)
          GatherPatches(*plane_, context.input(0).data<float>(), block.rows,
                        patches);
        RunBlock(context, tail, block, patches);
      });
  tail.End(context);
}

void ProductSteps::RunRows(const RunContext& context, IndexRange rows) const {
  const Epilogue::Run tail = epilogue_.Begin(context);
  float* patches = context.scratch<float>();
  const int64_t parts = CeilDiv(rows.size(), blocks_.most_rows());
  for (int64_t i = 0; i < parts; ++i) {
    const IndexRange part = SplitEvenly(rows.size(), parts, i);
    const IndexRange block = {rows.begin + part.begin, rows.begin + part.end};
    if (plane_)
      GatherPatches(*plane_, context.input(0).data<float>(), block, patches);
    RunBlock(context, tail, {block, {0, weights_.columns}}, patches);
  }
}

}  // namespace ortolan::onednn
