// Sequences and optionals.

#include "runtime/ops/containers.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "backends/common/families.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"
#include "runtime/ops/movement.h"

namespace ortolan::common {
namespace {

// Keeps a long axis of an empty tensor from becoming as many items.
constexpr int64_t kMaxParts = int64_t{1} << 24;

// Maps a position in [-count, last] to [0, last]. `last` is also the default.
absl::StatusOr<int64_t> Position(const RunContext& context, int input,
                                 int64_t count, int64_t last) {
  ABSL_RETURN_IF_ERROR(RequireOneElement(context, input, "position"));
  const int64_t position =
      context.has_input(input) ? IntsOf(context, input)[0] : last;
  if (position < -count || position > last)
    return Invalid("position ", position, " is out of range for a sequence of ",
                   count, " items");
  return position < 0 ? position + count : position;
}

absl::Status SetItems(RunContext& context, std::vector<Value> items) {
  ValueType item_type = context.input_value(0).type();
  item_type.sequence = false;
  return context.SetOutput(0, Value::Sequence(item_type, std::move(items)));
}

absl::Status RunConstruct(const SequenceConstructOp& op, RunContext& context) {
  std::vector<Value> items(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) {
    ABSL_ASSIGN_OR_RETURN(items[i], context.input_value(i).Retain());
  }
  return context.SetOutput(0, Value::Sequence(op.item_type, std::move(items)));
}

absl::Status RunInsert(const SequenceInsertOp& /*op*/, RunContext& context) {
  std::vector<Value> items = context.input_value(0).items();
  ABSL_ASSIGN_OR_RETURN(
      const int64_t position,
      Position(context, 2, std::ssize(items), std::ssize(items)));
  ABSL_ASSIGN_OR_RETURN(Value item, context.input_value(1).Retain());
  items.insert(items.begin() + position, std::move(item));
  return SetItems(context, std::move(items));
}

absl::Status RunErase(const SequenceEraseOp& /*op*/, RunContext& context) {
  std::vector<Value> items = context.input_value(0).items();
  ABSL_ASSIGN_OR_RETURN(
      const int64_t position,
      Position(context, 1, std::ssize(items), std::ssize(items) - 1));
  items.erase(items.begin() + position);
  return SetItems(context, std::move(items));
}

absl::Status RunAt(const SequenceAtOp& /*op*/, RunContext& context) {
  const std::vector<Value>& items = context.input_value(0).items();
  ABSL_ASSIGN_OR_RETURN(
      const int64_t position,
      Position(context, 1, std::ssize(items), std::ssize(items) - 1));
  return context.SetOutput(0, items[position]);
}

absl::Status RunLength(const SequenceLengthOp& /*op*/, RunContext& context) {
  return context.SetOutput(
      0, Tensor::Scalar<int64_t>(std::ssize(context.input_value(0).items())));
}

absl::StatusOr<Shape> PartSizes(const RunContext& context, int64_t length) {
  Shape sizes = context.has_input(1) ? IntsOf(context, 1) : Shape{1};
  if (!context.has_input(1) || context.rank(1) == 0) {
    const int64_t size = sizes[0];
    if (size < 1) return Invalid("split must be positive, but is ", size);
    if (length / size > kMaxParts)
      return Invalid("the sequence would have more than ", kMaxParts, " items");
    sizes.assign(length / size, size);
    if (length % size != 0) sizes.push_back(length % size);
  }
  ABSL_RETURN_IF_ERROR(CheckSplitSizes(sizes, length));
  return sizes;
}

absl::Status RunSplit(const SplitToSequenceOp& op, RunContext& context) {
  const Tensor& data = context.input(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.axis, data.rank()));
  const AxisLanes lanes = AxisLanes::Of(data.shape(), axis, axis + 1);
  ABSL_ASSIGN_OR_RETURN(const Shape sizes, PartSizes(context, lanes.length));
  std::vector<Value> items;
  int64_t start = 0;
  for (int64_t size : sizes) {
    Shape shape = data.shape();
    shape[axis] = size;
    if (!op.keep_dims) shape.erase(shape.begin() + axis);
    ABSL_ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(data.type(), shape));
    const int64_t run = size * lanes.inner;
    for (int64_t row = 0; row * run < part.size(); ++row) {
      CopyElements(data, (row * lanes.length + start) * lanes.inner, part,
                   row * run, run);
    }
    items.emplace_back(std::move(part));
    start += size;
  }
  return SetItems(context, std::move(items));
}

absl::Status RunConcat(const ConcatFromSequenceOp& op, RunContext& context) {
  const std::vector<Value>& items = context.input_value(0).items();
  if (items.empty()) return Invalid("the sequence is empty");
  std::vector<Shape> shapes;
  for (const Value& item : items) {
    Shape& shape = shapes.emplace_back(item.tensor().shape());
    if (!op.new_axis) continue;
    ABSL_ASSIGN_OR_RETURN(const int axis,
                          NormalizeAxis(op.axis, shape.size() + 1));
    shape.insert(shape.begin() + axis, 1);
  }
  const auto shape_of = [&](int i) -> const Shape& { return shapes[i]; };
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        ConcatShape(shapes.size(), shape_of, op.axis));
  ABSL_ASSIGN_OR_RETURN(const Tensor result, context.AllocateOutput(0, shape));
  const int64_t rows =
      NumElements(ShapeView(shape).first(AxisIndex(op.axis, result.rank())));
  for (int64_t row = 0, done = 0; done < result.size(); ++row) {
    for (const Value& item : items) {
      const int64_t run = item.tensor().size() / rows;
      CopyElements(item.tensor(), row * run, result, done, run);
      done += run;
    }
  }
  return absl::OkStatus();
}

absl::Status RunOptional(const OptionalOp& /*op*/, RunContext& context) {
  return context.SetOutput(
      0, context.has_input(0) ? context.input_value(0) : Value());
}

absl::Status RunHasElement(const OptionalHasElementOp& /*op*/,
                           RunContext& context) {
  return context.SetOutput(0,
                           Tensor::Scalar(context.has_input(0) &&
                                          !context.input_value(0).is_none()));
}

absl::Status RunGetElement(const OptionalGetElementOp& /*op*/,
                           RunContext& context) {
  if (context.input_value(0).is_none()) return Invalid("the optional is empty");
  return context.SetOutput(0, context.input_value(0));
}

}  // namespace

void AddContainerKernels(KernelTable& table) {
  table.Add(RunAt);
  table.Add(RunConcat);
  table.Add(RunConstruct);
  table.Add(RunErase);
  table.Add(RunGetElement);
  table.Add(RunHasElement);
  table.Add(RunInsert);
  table.Add(RunLength);
  table.Add(RunOptional);
  table.Add(RunSplit);
}

}  // namespace ortolan::common
