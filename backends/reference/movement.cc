#include "runtime/ops/movement.h"

#include <cstdint>

#include "backends/common/elements.h"
#include "backends/reference/families.h"
#include "backends/reference/walk.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"

namespace ortolan::reference {
namespace {

template <typename OpType>
absl::Status RunStrided(const OpType& op, RunContext& context) {
  const StridedView view = op.Source(context);
  const Tensor& result = context.output(0);
  Walk walk(view.shape, view.strides);
  for (int64_t i = 0; i < result.size(); ++i)
    CopyElements(context.input(0), view.offset + walk.Next(), result, i, 1);
  return absl::OkStatus();
}

absl::Status RunConcat(const ConcatOp& op, RunContext& context) {
  const Tensor& result = context.output(0);
  const int64_t rows = NumElements(
      ShapeView(result.shape()).first(AxisIndex(op.axis, result.rank())));
  for (int64_t row = 0, done = 0; row < rows; ++row) {
    for (int i = 0; i < context.num_inputs(); ++i) {
      const int64_t run = context.input(i).size() / rows;
      CopyElements(context.input(i), row * run, result, done, run);
      done += run;
    }
  }
  return absl::OkStatus();
}

absl::Status RunSplit(const SplitOp& op, RunContext& context) {
  const Tensor& data = context.input(0);
  const int axis = AxisIndex(op.axis, data.rank());
  const AxisLanes lanes = AxisLanes::Of(data.shape(), axis, axis + 1);
  ABSL_ASSIGN_OR_RETURN(const Shape sizes, op.Sizes(context));
  for (int64_t row = 0, done = 0; done < data.size(); ++row) {
    for (int i = 0; i < op.parts; ++i) {
      const int64_t run = sizes[i] * lanes.inner;
      if (context.has_output(i))
        CopyElements(data, done, context.output(i), row * run, run);
      done += run;
    }
  }
  return absl::OkStatus();
}

absl::Status RunPad(const PadOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const PaddedAxes axes, op.Axes(context));
  const Tensor& result = context.output(0);
  const Shape strides = ContiguousStrides(context.shape(0));
  FillElements(result, 0, result.size(),
               context.has_input(2) ? context.input(2).data() : nullptr);
  Shape index(result.rank(), 0);
  Shape source(result.rank());
  for (int64_t i = 0; i < result.size();
       ++i, NextIndex(result.shape(), index)) {
    bool inside = true;
    for (int axis = 0; axis < result.rank(); ++axis) {
      source[axis] = axes[axis].SourceOf(index[axis], op.mode);
      inside &= source[axis] >= 0;
    }
    if (inside)
      CopyElements(context.input(0), OffsetOf(source, strides), result, i, 1);
  }
  return absl::OkStatus();
}

}  // namespace

void AddMovementKernels(KernelTable& table) {
  table.Add(RunConcat);
  table.Add(RunPad);
  table.Add(RunSplit);
  table.Add(RunStrided<DepthToSpaceOp>);
  table.Add(RunStrided<ExpandOp>);
  table.Add(RunStrided<SliceOp>);
  table.Add(RunStrided<SpaceToDepthOp>);
  table.Add(RunStrided<TileOp>);
  table.Add(RunStrided<TransposeOp>);
}

}  // namespace ortolan::reference
