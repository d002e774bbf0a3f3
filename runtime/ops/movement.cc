#include "runtime/ops/movement.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/expansion.h"

namespace ortolan {
namespace {

StridedView Transposed(ShapeView shape, ShapeView permutation) {
  return {Permute(shape, permutation),
          Permute(ContiguousStrides(shape), permutation)};
}

// The axes in an optional input, or else the first `count`.
absl::StatusOr<Shape> AxesOrFirst(const Operands& operands, int input,
                                  int64_t count) {
  if (operands.has_input(input))
    return NormalizeAxes(IntsOf(operands, input), operands.rank(0));
  if (count > operands.rank(0))
    return Invalid(count, " axes are too many for shape ",
                   ShapeString(operands.shape(0)));
  Shape axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

absl::StatusOr<StridedView> ResolveSlice(const Operands& operands) {
  const Shape starts = IntsOf(operands, 1);
  const Shape ends = IntsOf(operands, 2);
  ABSL_ASSIGN_OR_RETURN(const Shape axes,
                        AxesOrFirst(operands, 3, starts.size()));
  const Shape steps =
      operands.has_input(4) ? IntsOf(operands, 4) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    return Invalid(
        "starts, ends, axes and steps must have one length, but have ",
        starts.size(), ", ", ends.size(), ", ", axes.size(), " and ",
        steps.size());
  }
  StridedView view{operands.shape(0), ContiguousStrides(operands.shape(0))};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] == 0) return Invalid("the step along axis ", axes[i], " is 0");
    const int64_t size = view.shape[axes[i]];
    if (size == 0) continue;
    // Any longer step takes one element too, and could overflow.
    const int64_t step = std::clamp(steps[i], -size, size);
    const auto resolve = [size](int64_t index, int64_t low, int64_t high) {
      return std::clamp(index < 0 ? index + size : index, low, high);
    };
    const int64_t start = resolve(starts[i], 0, step > 0 ? size : size - 1);
    const int64_t span = step > 0 ? resolve(ends[i], 0, size) - start
                                  : start - resolve(ends[i], -1, size - 1);
    view.shape[axes[i]] = CeilDiv(std::max<int64_t>(span, 0), std::abs(step));
    view.offset += start * view.strides[axes[i]];
    view.strides[axes[i]] *= step;
  }
  return view;
}

absl::StatusOr<Shape> ResolveRepeats(const Operands& operands) {
  Shape repeats = IntsOf(operands, 1);
  if (operands.has_input(2)) {
    ABSL_RETURN_IF_ERROR(RequireOneElement(operands, 1, "tiles"));
    ABSL_RETURN_IF_ERROR(RequireOneElement(operands, 2, "axis"));
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(IntsOf(operands, 2)[0],
                                                        operands.rank(0)));
    const int64_t tiles = repeats[0];
    repeats.assign(operands.rank(0), 1);
    repeats[axis] = tiles;
  }
  if (repeats.size() != operands.shape(0).size()) {
    return Invalid("there are ", repeats.size(), " repeats for shape ",
                   ShapeString(operands.shape(0)));
  }
  for (int64_t count : repeats) {
    if (count < 0)
      return Invalid("repeats ", ShapeString(repeats), " must not be negative");
  }
  return repeats;
}

absl::Status RequireImage(const Operands& operands) {
  if (operands.rank(0) == 4) return absl::OkStatus();
  return Invalid("the input must have rank 4, but has shape ",
                 ShapeString(operands.shape(0)));
}

int64_t ParseBlockSize(ParseContext& context) {
  const int64_t block = context.Int("blocksize");
  if (block < 1 || block > (1 << 20))
    context.Fail(Invalid("blocksize ", block, " is out of range"));
  return block;
}

absl::StatusOr<OpPtr> ParseTranspose(ParseContext& context) {
  const std::vector<int64_t> given = context.Ints("perm");
  if (given.size() > kMaxRank)
    return Invalid("perm has more than ", kMaxRank, " axes");
  ABSL_ASSIGN_OR_RETURN(Shape permutation, NormalizeAxes(given, given.size()));
  return MakeOp(TransposeOp(std::move(permutation)));
}

OpPtr ParseSlice(ParseContext& context) {
  if (context.opset() < 10) {
    MoveIntsToInput(context, "starts", 1);
    MoveIntsToInput(context, "ends", 2);
    MoveIntsToInput(context, "axes", 3);
  }
  return MakeOp(SliceOp());
}

OpPtr ParseDepthToSpace(ParseContext& context) {
  DepthToSpaceOp op;
  op.block = ParseBlockSize(context);
  op.channels_outermost = context.Choice("mode", {"DCR", "CRD"}) == 1;
  return MakeOp(op);
}

OpPtr ParseSpaceToDepth(ParseContext& context) {
  SpaceToDepthOp op;
  op.block = ParseBlockSize(context);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseConcat(ParseContext& context) {
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) return Invalid("input ", i, " is missing");
  }
  return MakeOp(ConcatOp(context.Int("axis", 1)));
}

absl::StatusOr<OpPtr> ParseSplit(ParseContext& context) {
  if (context.opset() < 13) MoveIntsToInput(context, "split", 1);
  SplitOp op;
  op.axis = context.Int("axis", 0);
  op.parts = context.num_outputs();
  op.allow_short_last = context.opset() >= 18;
  if (op.parts < 1 || context.Int("num_outputs", op.parts) != op.parts) {
    return Invalid("num_outputs is ", context.Int("num_outputs", 1),
                   ", but the node has ", op.parts, " outputs");
  }
  return MakeOp(op);
}

OpPtr ParsePad(ParseContext& context) {
  if (context.opset() < 11) {
    MoveIntsToInput(context, context.opset() == 1 ? "paddings" : "pads", 1);
    MoveFloatToInput(context, "value", 2);
  }
  PadOp op;
  op.mode = static_cast<PadMode>(
      context.Choice("mode", {"constant", "reflect", "edge", "wrap"}));
  return MakeOp(op);
}

// Negative pads crop. The end takes the odd element either way.
OpPtr ExpandCenterCropPad(ParseContext& context) {
  Expansion expansion(context);
  const ValueId axes =
      context.Has("axes") ? expansion.Ints(context.Ints("axes")) : kNoValue;
  ValueId sizes = expansion.Emit("Shape", {context.input(0)});
  if (axes != kNoValue) sizes = expansion.Emit("Gather", {sizes, axes});
  const ValueId growth = expansion.Emit(
      "Sub", {expansion.Cast(context.input(1), DataType::kInt64), sizes});
  const ValueId before = expansion.Emit("Div", {growth, expansion.Int(2)});
  const ValueId pads =
      expansion.Concat({before, expansion.Emit("Sub", {growth, before})}, 0);
  return expansion.Finish(
      expansion.Emit("Pad", {context.input(0), pads, kNoValue, axes}));
}

OpPtr ParseTrilu(ParseContext& context) {
  TriluOp op;
  op.upper = context.Bool("upper", true);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseReverseSequence(ParseContext& context) {
  const int64_t time = context.Int("time_axis");
  const int64_t batch = context.Int("batch_axis");
  if (std::min(time, batch) != 0 || std::max(time, batch) != 1) {
    return Invalid(
        "time_axis and batch_axis must be 0 and 1 in either order, but are ",
        time, " and ", batch);
  }
  ReverseSequenceOp op;
  op.time_first = time == 0;
  return MakeOp(op);
}

}  // namespace

absl::Status TransposeOp::Infer(InferContext& context) const {
  const Shape& shape = context.shape(0);
  if (permutation.empty())
    return context.SetOutput(0, Shape(shape.rbegin(), shape.rend()));
  if (permutation.size() != shape.size()) {
    return Invalid("perm ", ShapeString(permutation), " does not fit shape ",
                   ShapeString(shape));
  }
  return context.SetOutput(0, Permute(shape, permutation));
}

StridedView TransposeOp::Source(const Operands& operands) const {
  if (!permutation.empty()) return Transposed(operands.shape(0), permutation);
  Shape reversed(operands.rank(0));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return Transposed(operands.shape(0), reversed);
}

absl::Status SliceOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const StridedView view, ResolveSlice(context));
  return context.SetOutput(0, view.shape);
}

StridedView SliceOp::Source(const Operands& operands) const {
  return *ResolveSlice(operands);
}

absl::Status ExpandOp::Infer(InferContext& context) const {
  const Shape wanted = IntsOf(context, 1);
  ABSL_RETURN_IF_ERROR(CheckShape(wanted));
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        BroadcastShapes(context.shape(0), wanted));
  return context.SetOutput(0, shape);
}

StridedView ExpandOp::Source(const Operands& operands) const {
  const Shape& shape = operands.output(0).shape();
  return {shape, BroadcastStrides(operands.shape(0), shape)};
}

absl::Status TileOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(Shape shape, ResolveRepeats(context));
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = SaturatingMul(shape[i], context.shape(0)[i]);
  return context.SetOutput(0, shape);
}

StridedView TileOp::Source(const Operands& operands) const {
  const Shape& shape = operands.shape(0);
  const Shape strides = ContiguousStrides(shape);
  StridedView view;
  for (size_t i = 0; i < shape.size(); ++i) {
    view.shape.insert(view.shape.end(),
                      {operands.output(0).shape()[i] / shape[i], shape[i]});
    view.strides.insert(view.strides.end(), {0, strides[i]});
  }
  return view;
}

absl::Status DepthToSpaceOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireImage(context));
  const Shape& x = context.shape(0);
  if (x[1] % (block * block) != 0)
    return Invalid(x[1], " channels do not make blocks of ", block, " by ",
                   block);
  return context.SetOutput(
      0, {x[0], x[1] / (block * block), SaturatingMul(x[2], block),
          SaturatingMul(x[3], block)});
}

StridedView DepthToSpaceOp::Source(const Operands& operands) const {
  const Shape& x = operands.shape(0);
  const int64_t channels = x[1] / (block * block);
  if (channels_outermost)
    return Transposed({x[0], channels, block, block, x[2], x[3]},
                      {0, 1, 4, 2, 5, 3});
  return Transposed({x[0], block, block, channels, x[2], x[3]},
                    {0, 3, 4, 1, 5, 2});
}

absl::Status SpaceToDepthOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireImage(context));
  const Shape& x = context.shape(0);
  if (x[2] % block != 0 || x[3] % block != 0) {
    return Invalid("shape ", ShapeString(x), " does not divide into blocks of ",
                   block, " by ", block);
  }
  return context.SetOutput(0, {x[0], SaturatingMul(x[1], block * block),
                               x[2] / block, x[3] / block});
}

StridedView SpaceToDepthOp::Source(const Operands& operands) const {
  const Shape& x = operands.shape(0);
  return Transposed({x[0], x[1], x[2] / block, block, x[3] / block, block},
                    {0, 3, 5, 1, 2, 4});
}

absl::StatusOr<Shape> ConcatShape(int count,
                                  absl::FunctionRef<const Shape&(int)> shape_of,
                                  int64_t axis) {
  int model = 0;
  while (model < count && NumElements(shape_of(model)) == 0) ++model;
  if (model == count) model = 0;
  Shape result = shape_of(model);
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, result.size()));
  result[along] = 0;
  for (int i = 0; i < count; ++i) {
    const Shape& shape = shape_of(i);
    if (shape.size() == 1 && shape[0] == 0) continue;
    if (shape.size() != result.size()) {
      return Invalid("input ", i, " has shape ", ShapeString(shape),
                     ", but must have rank ", result.size(), " to match input ",
                     model);
    }
    if (shape[along] == 0) continue;
    for (int d = 0; d < static_cast<int>(shape.size()); ++d) {
      if (d != along && shape[d] != result[d]) {
        return Invalid("input ", i, " has shape ", ShapeString(shape),
                       ", but axis ", d, " must be ", result[d],
                       " to match input ", model);
      }
    }
    result[along] = SaturatingAdd(result[along], shape[along]);
  }
  return result;
}

absl::Status ConcatOp::Infer(InferContext& context) const {
  const auto shape_of = [&](int i) -> const Shape& { return context.shape(i); };
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        ConcatShape(context.num_inputs(), shape_of, axis));
  return context.SetOutput(0, shape);
}

absl::Status CheckSplitSizes(ShapeView sizes, int64_t length) {
  int64_t total = 0;
  for (int64_t size : sizes) {
    if (size < 0)
      return Invalid("cannot split ", length, " elements into ",
                     ShapeString(sizes));
    total = SaturatingAdd(total, size);
  }
  if (total != length)
    return Invalid("sizes ", ShapeString(sizes),
                   " do not add up to the axis's ", length, " elements");
  return absl::OkStatus();
}

absl::StatusOr<Shape> SplitOp::Sizes(const Operands& operands) const {
  ABSL_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, operands.rank(0)));
  const int64_t length = operands.shape(0)[along];
  Shape sizes = IntsOf(operands, 1);
  if (sizes.empty()) {
    if (!allow_short_last && length % parts != 0)
      return Invalid("cannot split ", length, " elements into ", parts,
                     " equal parts");
    sizes.assign(parts, CeilDiv(length, parts));
    sizes.back() = length - sizes[0] * (parts - 1);
  }
  if (static_cast<int64_t>(sizes.size()) != parts)
    return Invalid("there are ", sizes.size(), " sizes for ", parts,
                   " outputs");
  ABSL_RETURN_IF_ERROR(CheckSplitSizes(sizes, length));
  return sizes;
}

absl::Status SplitOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const Shape sizes, Sizes(context));
  Shape shape = context.shape(0);
  for (int i = 0; i < parts; ++i) {
    shape[AxisIndex(axis, context.rank(0))] = sizes[i];
    ABSL_RETURN_IF_ERROR(context.SetOutput(i, shape));
  }
  return absl::OkStatus();
}

int64_t PaddedAxis::SourceOf(int64_t position, PadMode mode) const {
  const int64_t index = position - before;
  if (index >= 0 && index < kept) return first + index;
  switch (mode) {
    case PadMode::kConstant:
      return -1;
    case PadMode::kEdge:
      return first + (index < 0 ? 0 : kept - 1);
    case PadMode::kWrap:
      return first + (index % kept + kept) % kept;
    case PadMode::kReflect: {
      const int64_t period = std::max<int64_t>(2 * (kept - 1), 1);
      const int64_t phase = std::abs(index) % period;
      return first + std::min(phase, period - phase);
    }
  }
  return -1;
}

absl::StatusOr<PaddedAxes> PadOp::Axes(const Operands& operands) const {
  const Shape pads = IntsOf(operands, 1);
  ABSL_ASSIGN_OR_RETURN(const Shape padded,
                        AxesOrFirst(operands, 3, operands.rank(0)));
  if (pads.size() != 2 * padded.size())
    return Invalid("there are ", pads.size(), " pads for ", padded.size(),
                   " axes; each needs two");
  PaddedAxes axes;
  for (int64_t size : operands.shape(0)) axes.push_back({.kept = size});
  for (size_t i = 0; i < padded.size(); ++i) {
    PaddedAxis& axis = axes[padded[i]];
    const int64_t size = axis.kept;
    const int64_t before = pads[i];
    const int64_t after = pads[padded.size() + i];
    if (std::min(before, after) < -kMaxElements ||
        std::max(before, after) > kMaxElements || size + before + after < 0) {
      return Invalid("pads ", before, " and ", after,
                     " are out of range for the ", size, " elements of axis ",
                     padded[i]);
    }
    const int64_t total = size + before + after;
    axis.first = std::clamp<int64_t>(-before, 0, size);
    axis.kept =
        std::max<int64_t>(size - axis.first + std::min<int64_t>(after, 0), 0);
    axis.before = std::clamp<int64_t>(before, 0, total);
    axis.after = total - axis.before - axis.kept;
    if (mode != PadMode::kConstant && axis.kept == 0 && total > 0)
      return Invalid("axis ", padded[i], " has no elements to pad with");
  }
  return axes;
}

absl::Status PadOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 2, "constant_value"));
  ABSL_ASSIGN_OR_RETURN(const PaddedAxes axes, Axes(context));
  Shape shape;
  for (const PaddedAxis& axis : axes) shape.push_back(axis.size());
  return context.SetOutput(0, shape);
}

absl::Status TriluOp::Infer(InferContext& context) const {
  if (context.rank(0) < 2)
    return Invalid("the input must have rank 2 or more, but has shape ",
                   ShapeString(context.shape(0)));
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, 1, "k"));
  return context.SetOutput(0, context.shape(0));
}

absl::Status ReverseSequenceOp::Infer(InferContext& context) const {
  const Shape& shape = context.shape(0);
  if (shape.size() < 2 ||
      context.shape(1) != Shape{shape[time_first ? 1 : 0]}) {
    return Invalid("sequence_lens of shape ", ShapeString(context.shape(1)),
                   " does not give one length for each sequence of ",
                   ShapeString(shape));
  }
  return context.SetOutput(0, shape);
}

void RegisterMovementOps(OpRegistry& registry) {
  registry.Add("CenterCropPad", ExpandCenterCropPad);
  registry.Add("Concat", ParseConcat);
  registry.Add("DepthToSpace", ParseDepthToSpace);
  registry.Add("Expand", ParsePlain<ExpandOp>);
  registry.Add("Pad", ParsePad);
  registry.Add("ReverseSequence", ParseReverseSequence);
  registry.Add("Slice", ParseSlice);
  registry.Add("SpaceToDepth", ParseSpaceToDepth);
  registry.Add("Split", ParseSplit);
  registry.Add("Tile", ParsePlain<TileOp>);
  registry.Add("Transpose", ParseTranspose);
  registry.Add("Trilu", ParseTrilu);
}

}  // namespace ortolan
