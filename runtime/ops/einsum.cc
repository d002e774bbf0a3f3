#include "runtime/ops/einsum.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/base/arithmetic.h"
#include "runtime/ops/expansion.h"

namespace ortolan {
namespace {

constexpr char kEllipsis = '.';

std::string Spell(std::string_view term) {
  return absl::StrReplaceAll(term, {{".", "..."}});
}

absl::StatusOr<std::string> ParseTerm(std::string_view text) {
  const std::string term = absl::StrReplaceAll(text, {{"...", "."}});
  const bool only_labels = std::ranges::all_of(
      term, [](char c) { return absl::ascii_isalpha(c) || c == kEllipsis; });
  if (!only_labels || std::ranges::count(term, kEllipsis) > 1 ||
      Spell(term) != text) {
    return Invalid("the equation's term \"", text,
                   "\" must be letters and at most one ellipsis");
  }
  return term;
}

// The ellipsis, and then the letters that occur once, in alphabetical order.
std::string ImplicitOutput(std::string labels) {
  std::ranges::sort(labels);
  std::string output = absl::StrContains(labels, kEllipsis) ? "." : "";
  for (const char label : labels) {
    if (label != kEllipsis && labels.find(label) == labels.rfind(label))
      output += label;
  }
  return output;
}

absl::StatusOr<EinsumOp> ParseEquation(std::string equation) {
  std::erase(equation, ' ');
  const std::vector<std::string> sides =
      absl::StrSplit(equation, absl::MaxSplits("->", 1));
  EinsumOp op;
  for (std::string_view text : absl::StrSplit(sides[0], ',')) {
    ABSL_ASSIGN_OR_RETURN(op.inputs.emplace_back(), ParseTerm(text));
  }
  const std::string labels = absl::StrJoin(op.inputs, "");
  if (sides.size() == 1) {
    op.output = ImplicitOutput(labels);
    return op;
  }
  ABSL_ASSIGN_OR_RETURN(op.output, ParseTerm(sides[1]));
  for (const char label : op.output) {
    if (op.output.find(label) != op.output.rfind(label) ||
        (label != kEllipsis && !absl::StrContains(labels, label))) {
      return Invalid("each letter of the output \"", sides[1],
                     "\" must occur there once, and in an input");
    }
  }
  return op;
}

// Contracts the inputs from left to right, keeping the labels that are still
// needed.
OpPtr ExpandToPairs(const EinsumOp& op, ParseContext& context) {
  std::map<char, int> last_use;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    for (const char label : op.inputs[i])
      last_use[label] =
          absl::StrContains(op.output, label) ? context.num_inputs() : i;
  }
  Expansion graph(context);
  ValueId value = context.input(0);
  std::string term = op.inputs[0];
  for (int i = 1; i < context.num_inputs(); ++i) {
    std::string kept;
    for (const char label : term + op.inputs[i]) {
      if (last_use[label] > i && !absl::StrContains(kept, label)) kept += label;
    }
    if (i + 1 == context.num_inputs()) kept = op.output;
    value = graph.Emit("Einsum", {value, context.input(i)},
                       {{"equation", Spell(absl::StrCat(term, ",", op.inputs[i],
                                                        "->", kept))}});
    term = kept;
  }
  return graph.Finish(value);
}

// Whether the equation has fixed ranks, no diagonal, and no sum over a label of
// both inputs.
bool IsElementwise(const EinsumOp& op) {
  const std::string labels = absl::StrJoin(op.inputs, "");
  return !absl::StrContains(op.output, kEllipsis) &&
         std::ranges::all_of(op.inputs, [&](const std::string& term) {
           return !term.empty() && std::ranges::all_of(term, [&](char label) {
             return label != kEllipsis &&
                    std::ranges::count(
                        absl::StrContains(op.output, label) ? term : labels,
                        label) == 1;
           });
         });
}

// Sums over what the output lacks, and lays the rest out as the output does.
ValueId Align(Expansion& graph, ValueId x, std::string_view term,
              std::string_view output) {
  Expansion::List permutation;
  Expansion::List summed;
  Expansion::List missing;
  // Transposing first checks the rank. It leaves the summed axes where they
  // are.
  std::string order(output);
  std::erase_if(order,
                [&](char label) { return !absl::StrContains(term, label); });
  auto next = order.begin();
  for (int64_t axis = 0; axis < std::ssize(term); ++axis) {
    const bool kept = absl::StrContains(order, term[axis]);
    permutation.push_back(kept ? static_cast<int64_t>(term.find(*next++))
                               : axis);
    if (!kept) summed.push_back(axis);
  }
  for (int64_t axis = 0; axis < std::ssize(output); ++axis) {
    if (!absl::StrContains(term, output[axis])) missing.push_back(axis);
  }
  x = graph.Transpose(x, permutation);
  if (!summed.empty())
    x = graph.Emit("ReduceSum", {x, graph.Ints(summed)},
                   {{"keepdims", int64_t{0}}});
  return missing.empty() ? x : graph.Unsqueeze(x, missing);
}

OpPtr ExpandToElementwise(const EinsumOp& op, ParseContext& context) {
  Expansion graph(context);
  const ValueId first = Align(graph, context.input(0), op.inputs[0], op.output);
  if (op.inputs.size() == 1) return graph.Finish(first);
  return graph.Finish(graph.Emit(
      "Mul", {first, Align(graph, context.input(1), op.inputs[1], op.output)}));
}

absl::StatusOr<OpPtr> ParseEinsum(ParseContext& context) {
  ABSL_ASSIGN_OR_RETURN(const EinsumOp op,
                        ParseEquation(context.String("equation")));
  if (std::ssize(op.inputs) != context.num_inputs())
    return Invalid("the equation has ", op.inputs.size(), " terms for ",
                   context.num_inputs(), " inputs");
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (!context.has_input(i)) return Invalid("input ", i, " is omitted");
  }
  if (op.inputs.size() > 2) return ExpandToPairs(op, context);
  if (IsFloating(context.element_type(0)) && IsElementwise(op))
    return ExpandToElementwise(op, context);
  return MakeOp(op);
}

// A label for each axis. Those of the ellipsis count up to -1, so that they
// align on the right.
Shape LabelsOf(std::string_view term, int64_t ellipsis_rank) {
  Shape labels;
  for (const char label : term) {
    if (label != kEllipsis) labels.push_back(label);
    for (int64_t i = ellipsis_rank; i > 0 && label == kEllipsis; --i)
      labels.push_back(-i);
  }
  return labels;
}

}  // namespace

absl::StatusOr<std::vector<EinsumAxis>> EinsumOp::Axes(
    const Operands& operands) const {
  std::map<int64_t, EinsumAxis> by_label;
  int64_t widest_ellipsis = 0;
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const Shape& shape = operands.shape(input);
    auto mismatch = [&](std::string_view reason) {
      return Invalid("input ", input, " has shape ", ShapeString(shape),
                     " and the term \"", Spell(inputs[input]), "\", ", reason);
    };
    const int64_t ellipsis_rank =
        std::ssize(shape) - std::ssize(inputs[input]) + 1;
    const Shape labels = LabelsOf(inputs[input], ellipsis_rank);
    if (labels.size() != shape.size()) return mismatch("which differ in rank");
    if (absl::StrContains(inputs[input], kEllipsis))
      widest_ellipsis = std::max(widest_ellipsis, ellipsis_rank);
    const Shape strides = ContiguousStrides(shape);
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] !=
          shape[std::ranges::find(labels, labels[i]) - labels.begin()])
        return mismatch("whose diagonal is not square");
      EinsumAxis& axis = by_label[labels[i]];
      if (shape[i] == 1) continue;
      if (axis.size != 1 && axis.size != shape[i])
        return mismatch(absl::StrCat("but axis ", i, " must be ", axis.size,
                                     " to match input 0"));
      axis.size = shape[i];
      axis.input_strides[input] += strides[i];
    }
  }
  std::vector<EinsumAxis> axes;
  for (int64_t label : LabelsOf(output, widest_ellipsis))
    axes.push_back(by_label.extract(label).mapped());
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    axis->summed = false;
    axis->output_stride = stride;
    stride = SaturatingMul(stride, axis->size);
  }
  for (const auto& [label, axis] : by_label) axes.push_back(axis);
  return axes;
}

absl::Status EinsumOp::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<EinsumAxis> axes, Axes(context));
  Shape shape;
  Shape summed;
  for (const EinsumAxis& axis : axes)
    (axis.summed ? summed : shape).push_back(axis.size);
  ABSL_RETURN_IF_ERROR(CheckShape(summed));
  return context.SetOutput(0, shape);
}

void RegisterEinsumOps(OpRegistry& registry) {
  registry.Add("Einsum", ParseEinsum);
}

}  // namespace ortolan
