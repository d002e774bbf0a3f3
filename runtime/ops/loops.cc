#include "runtime/ops/loops.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/ir/parse_context.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/lanes.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

// An input or an output that has one slice per iteration.
struct Scanned {
  int64_t axis = 0;
  bool reverse = false;
  // For an output: what the body declares, which is all there is to go by if it
  // never runs.
  Shape empty_slice;
};

// For a node whose body has been added.
const GraphSpec& BodyOf(const ParseContext& context) {
  return *std::get<std::shared_ptr<const GraphSpec>>(*context.Find("body"));
}

// Checks that the body's results, from `first` on, are the `state` followed by
// tensors, types the node's outputs, and describes those tensors.
absl::StatusOr<std::vector<Scanned>> ParseResults(
    ParseContext& context, absl::Span<const ValueType> state,
    absl::Span<const ValueType> results, size_t first) {
  if (results.size() < first + state.size())
    return Invalid("the body has ", results.size(),
                   " outputs, but needs at least ", first + state.size());
  std::vector<Scanned> scanned;
  for (size_t i = first; i < results.size(); ++i) {
    const ValueSpec& output = BodyOf(context).outputs[i];
    if (i - first < state.size()) {
      if (ValueType::OptionalOf(results[i]) ==
          ValueType::OptionalOf(state[i - first]))
        continue;
      return Invalid("the body's output \"", output.name, "\" is ", results[i],
                     ", but starts as ", state[i - first]);
    }
    if (!results[i].is_tensor())
      return Invalid("the body's scan output \"", output.name, "\" is ",
                     results[i], ", but must be a tensor");
    Shape& shape = scanned.emplace_back().empty_slice;
    for (const Dimension& dimension :
         output.shape.value_or(std::vector<Dimension>()))
      shape.push_back(std::max<int64_t>(dimension.size, 0));
  }
  ABSL_RETURN_IF_ERROR(SetOutputTypes(context, results.subspan(first)));
  return scanned;
}

// The types of the inputs from `first` on.
absl::StatusOr<std::vector<ValueType>> InputTypes(const ParseContext& context,
                                                  int first) {
  std::vector<ValueType> types;
  for (int i = first; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) return Invalid("input ", i, " is omitted");
    types.push_back(context.input_type(i));
  }
  return types;
}

// Makes an output of `slices`, laid out as `counts` at `axis`. An undefined
// slice stands for zeros.
absl::Status Stack(const std::vector<Tensor>& slices, ShapeView counts,
                   const Scanned& scanned, int output, RunContext& context) {
  if (!context.has_output(output)) return absl::OkStatus();
  auto is_defined = [](const Tensor& slice) {
    return slice.type() != DataType::kUndefined;
  };
  const auto model = std::ranges::find_if(slices, is_defined);
  const Shape& slice_shape =
      model == slices.end() ? scanned.empty_slice : model->shape();
  ABSL_ASSIGN_OR_RETURN(
      const int axis, NormalizeAxis(scanned.axis, std::ssize(slice_shape) + 1));
  Shape shape = slice_shape;
  shape.insert(shape.begin() + axis, counts.begin(), counts.end());
  ABSL_ASSIGN_OR_RETURN(const Tensor stacked,
                        context.AllocateOutput(output, shape));
  if (!std::ranges::all_of(slices, is_defined) &&
      stacked.type() != DataType::kString)
    std::fill_n(stacked.mutable_data(), stacked.byte_size(), std::byte{0});
  const AxisLanes lanes =
      AxisLanes::Of(shape, axis, axis + static_cast<int>(counts.size()));
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    if (!is_defined(slices[i])) continue;
    if (slices[i].shape() != slice_shape) {
      return Invalid("output ", output, " has shape ", ShapeString(slice_shape),
                     " in one iteration, but ", ShapeString(slices[i].shape()),
                     " in another");
    }
    const int64_t position = scanned.reverse ? lanes.length - 1 - i : i;
    for (int64_t outer = 0; outer < lanes.outer && lanes.inner > 0; ++outer) {
      CopyElements(slices[i], outer * lanes.inner, stacked,
                   (outer * lanes.length + position) * lanes.inner,
                   lanes.inner);
    }
  }
  return absl::OkStatus();
}

// Drops `axis`. Borrows from `whole` where the slice is contiguous.
absl::StatusOr<Tensor> SliceAt(const Tensor& whole, int axis,
                               int64_t position) {
  const AxisLanes lanes = AxisLanes::Of(whole.shape(), axis, axis + 1);
  Shape shape = whole.shape();
  shape.erase(shape.begin() + axis);
  if (lanes.outer == 1)
    return Tensor(whole.type(), shape,
                  whole.mutable_data() +
                      position * lanes.inner * ElementSize(whole.type()));
  ABSL_ASSIGN_OR_RETURN(Tensor slice, Tensor::Allocate(whole.type(), shape));
  for (int64_t outer = 0; outer < lanes.outer && lanes.inner > 0; ++outer) {
    CopyElements(whole, (outer * lanes.length + position) * lanes.inner, slice,
                 outer * lanes.inner, lanes.inner);
  }
  return slice;
}

// The slices of each scan output so far.
using Collected = std::vector<std::vector<Tensor>>;

// Moves one iteration's results into the state and the scan outputs.
void Advance(absl::Span<Value> results, absl::Span<Value> state,
             Collected& collected) {
  std::move(results.begin(), results.begin() + state.size(), state.begin());
  for (size_t i = 0; i < collected.size(); ++i)
    collected[i].push_back(std::move(results[state.size() + i].tensor()));
}

absl::Status SetOutputs(absl::Span<const Value> state,
                        const Collected& collected,
                        const std::vector<Scanned>& scanned,
                        RunContext& context) {
  const int count = static_cast<int>(state.size());
  for (int i = 0; i < std::min(count, context.num_outputs()); ++i)
    ABSL_RETURN_IF_ERROR(context.SetOutput(i, state[i]));
  for (int i = 0; i < std::ssize(collected); ++i) {
    ABSL_RETURN_IF_ERROR(Stack(collected[i], {std::ssize(collected[i])},
                               scanned[i], count + i, context));
  }
  return absl::OkStatus();
}

// The body's condition counts even if the node has none: exporters write
// `break` that way.
struct LoopOp : ControlFlowOp {
  OpTraits traits() const override {
    OpTraits traits = ControlFlowOp::traits();
    // It may never end, so it must not be folded while a model loads.
    traits.pure = false;
    return traits;
  }

  absl::Status Infer(InferContext& context) const override {
    ABSL_RETURN_IF_ERROR(ExpectSize(context, 0, "M", 1));
    return ExpectSize(context, 1, "cond", 1);
  }

  absl::Status Run(RunContext& context) const override {
    const int64_t limit = context.has_input(0)
                              ? *context.input(0).data<int64_t>()
                              : std::numeric_limits<int64_t>::max();
    bool proceed = !context.has_input(1) || *context.input(1).data<bool>();
    int64_t iteration = 0;
    std::vector<Value> arguments = {
        Tensor(DataType::kInt64, counter_shape, &iteration),
        Tensor(DataType::kBool, condition_shape, &proceed)};
    for (int i = 2; i < context.num_inputs(); ++i)
      arguments.push_back(context.input_value(i));
    const absl::Span<Value> state = absl::MakeSpan(arguments).subspan(2);
    Collected collected(outputs.size());
    for (; iteration < limit && proceed; ++iteration) {
      ABSL_ASSIGN_OR_RETURN(std::vector<Value> results,
                            RunIteration(context, arguments));
      const Tensor& condition = results[0].tensor();
      if (condition.size() != 1)
        return Invalid("the body's condition has shape ",
                       ShapeString(condition.shape()),
                       ", but must have 1 element");
      proceed = *condition.data<bool>();
      Advance(absl::MakeSpan(results).subspan(1), state, collected);
      ABSL_RETURN_IF_ERROR(CheckPresent(state, body_requires));
    }
    ABSL_RETURN_IF_ERROR(CheckPresent(state, output_requires));
    return SetOutputs(state, collected, outputs, context);
  }

  static absl::Status CheckPresent(absl::Span<const Value> state,
                                   const std::vector<size_t>& required) {
    for (size_t i : required) {
      if (state[i].is_none())
        return Invalid("loop-carried value ", i,
                       " is an empty optional where a value is needed");
    }
    return absl::OkStatus();
  }

  Shape counter_shape;
  Shape condition_shape;
  std::vector<Scanned> outputs;
  // The state that is optional at one end of the body and not at the other.
  std::vector<size_t> body_requires;
  std::vector<size_t> output_requires;
};

// A scalar, unless the body declares a vector.
Shape SingleElementShape(const ValueSpec& input) {
  return input.shape && input.shape->size() == 1 ? Shape{1} : Shape();
}

absl::StatusOr<OpPtr> ParseLoop(ParseContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueType> state,
                        InputTypes(context, 2));
  std::vector<ValueType> arguments = {DataType::kInt64, DataType::kBool};
  arguments.insert(arguments.end(), state.begin(), state.end());
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueType> results,
                        context.AddSubgraph("body", arguments));
  if (results.empty() || results[0] != DataType::kBool)
    return Invalid("the body's first output must be a bool tensor");
  LoopOp op;
  ABSL_ASSIGN_OR_RETURN(op.outputs, ParseResults(context, state, results, 1));
  const std::vector<ValueSpec>& inputs = BodyOf(context).inputs;
  op.counter_shape = SingleElementShape(inputs[0]);
  op.condition_shape = SingleElementShape(inputs[1]);
  for (size_t i = 0; i < state.size(); ++i) {
    const bool takes_optional =
        (inputs[i + 2].type.known() ? inputs[i + 2].type : state[i]).optional;
    if (state[i].optional && !takes_optional)
      return Invalid("the body's input \"", inputs[i + 2].name,
                     "\" must be optional, as its first value is");
    if (results[i + 1].optional && !takes_optional)
      op.body_requires.push_back(i);
    if (!results[i + 1].optional && state[i].optional)
      op.output_requires.push_back(i);
  }
  return MakeOp(op);
}

struct ScanOp : ControlFlowOp {
  absl::Status Run(RunContext& context) const override {
    std::vector<Value> operands;
    for (int i = batched; i < context.num_inputs(); ++i)
      operands.push_back(context.input_value(i));
    if (batched) return RunBatched(operands, context);
    ABSL_ASSIGN_OR_RETURN(const int64_t length, Length(operands, 0));
    Collected collected(outputs.size());
    ABSL_RETURN_IF_ERROR(Iterate(context, length, operands, collected));
    return SetOutputs(absl::MakeSpan(operands).first(states), collected,
                      outputs, context);
  }

  // The common length of the scanned inputs, which have `extra` leading axes.
  absl::StatusOr<int64_t> Length(const std::vector<Value>& operands,
                                 int extra) const {
    int64_t length = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& input = operands[states + i].tensor();
      ABSL_ASSIGN_OR_RETURN(
          const int axis, NormalizeAxis(inputs[i].axis, input.rank() - extra));
      if (i > 0 && input.dim(axis + extra) != length) {
        return Invalid("scan input ", i, " has length ",
                       input.dim(axis + extra), ", but scan input 0 has ",
                       length);
      }
      length = input.dim(axis + extra);
    }
    return length;
  }

  // Leaves the final state at the front of `operands`.
  absl::Status Iterate(const RunContext& context, int64_t length,
                       std::vector<Value>& operands,
                       Collected& collected) const {
    const std::vector<Value> wholes(operands.begin() + states, operands.end());
    for (int64_t step = 0; step < length; ++step) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Tensor& whole = wholes[i].tensor();
        ABSL_ASSIGN_OR_RETURN(const int axis,
                              NormalizeAxis(inputs[i].axis, whole.rank()));
        ABSL_ASSIGN_OR_RETURN(
            operands[states + i],
            SliceAt(whole, axis, inputs[i].reverse ? length - 1 - step : step));
      }
      ABSL_ASSIGN_OR_RETURN(std::vector<Value> results,
                            RunIteration(context, operands));
      Advance(absl::MakeSpan(results), absl::MakeSpan(operands).first(states),
              collected);
    }
    return absl::OkStatus();
  }

  absl::Status RunBatched(const std::vector<Value>& operands,
                          RunContext& context) const {
    ABSL_ASSIGN_OR_RETURN(const int64_t longest, Length(operands, 1));
    const int64_t batch = operands.back().tensor().dim(0);
    ABSL_RETURN_IF_ERROR(ExpectShape(context, 0, "sequence_lens", {batch}));
    for (const Value& operand : operands) {
      if (operand.tensor().rank() == 0 || operand.tensor().dim(0) != batch) {
        return Invalid("an input has shape ",
                       ShapeString(operand.tensor().shape()),
                       ", but the batch size is ", batch);
      }
    }
    Collected final_states(states);
    Collected collected(outputs.size());
    for (int64_t sample = 0; sample < batch; ++sample) {
      ABSL_RETURN_IF_ERROR(context.CheckCancelled());
      const int64_t length = context.has_input(0)
                                 ? context.input(0).data<int64_t>()[sample]
                                 : longest;
      if (length < 0 || length > longest)
        return Invalid("sequence_lens holds ", length,
                       ", but the sequence has ", longest, " steps");
      std::vector<Value> slices;
      for (const Value& operand : operands) {
        ABSL_ASSIGN_OR_RETURN(slices.emplace_back(),
                              SliceAt(operand.tensor(), 0, sample));
      }
      ABSL_RETURN_IF_ERROR(Iterate(context, length, slices, collected));
      for (int i = 0; i < states; ++i)
        final_states[i].push_back(slices[i].tensor());
      for (std::vector<Tensor>& output : collected)
        output.resize((sample + 1) * longest);
    }
    for (int i = 0; i < states; ++i) {
      const Shape& shape = operands[i].tensor().shape();
      ABSL_RETURN_IF_ERROR(Stack(
          final_states[i], {batch},
          {.empty_slice = Shape(shape.begin() + 1, shape.end())}, i, context));
    }
    for (int i = 0; i < std::ssize(outputs); ++i)
      ABSL_RETURN_IF_ERROR(Stack(collected[i], {batch, longest}, outputs[i],
                                 states + i, context));
    return absl::OkStatus();
  }

  // At opset 8, input 0 holds lengths and every other operand has a batch axis.
  bool batched = false;
  int states = 0;
  std::vector<Scanned> inputs;
  std::vector<Scanned> outputs;
};

absl::Status ParseAxes(ParseContext& context, std::string_view axes_name,
                       std::string_view directions_name,
                       std::vector<Scanned>& scanned) {
  const std::vector<int64_t> axes = context.Ints(axes_name);
  const std::vector<int64_t> directions = context.Ints(directions_name);
  if ((!axes.empty() && axes.size() != scanned.size()) ||
      (!directions.empty() && directions.size() != scanned.size())) {
    return Invalid(axes_name, " and ", directions_name, " must each have ",
                   scanned.size(), " values, or none");
  }
  for (size_t i = 0; i < axes.size(); ++i) scanned[i].axis = axes[i];
  for (size_t i = 0; i < directions.size(); ++i)
    scanned[i].reverse = directions[i] != 0;
  return absl::OkStatus();
}

absl::StatusOr<OpPtr> ParseScan(ParseContext& context) {
  ScanOp op;
  op.batched = context.opset() < 9;
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueType> arguments,
                        InputTypes(context, op.batched));
  const int64_t scanned = context.Int("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(arguments))
    return Invalid("num_scan_inputs is ", scanned, ", but must be from 1 to ",
                   arguments.size());
  op.states = static_cast<int>(std::ssize(arguments) - scanned);
  op.inputs.resize(scanned);
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueType> results,
                        context.AddSubgraph("body", arguments));
  if (!std::ranges::all_of(results, &ValueType::is_tensor))
    return Invalid("the body must give tensors");
  ABSL_ASSIGN_OR_RETURN(
      op.outputs,
      ParseResults(context, absl::MakeSpan(arguments).first(op.states), results,
                   0));
  ABSL_RETURN_IF_ERROR(ParseAxes(
      context, "scan_input_axes",
      op.batched ? "directions" : "scan_input_directions", op.inputs));
  ABSL_RETURN_IF_ERROR(ParseAxes(context, "scan_output_axes",
                                 "scan_output_directions", op.outputs));
  return MakeOp(op);
}

}  // namespace

void RegisterLoopOps(OpRegistry& registry) {
  registry.Add("Loop", ParseLoop);
  registry.Add("Scan", ParseScan);
}

}  // namespace ortolan
