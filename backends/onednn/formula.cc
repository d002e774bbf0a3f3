#include "backends/onednn/formula.h"

#include <cmath>
#include <limits>

#include "backends/onednn/operation_kernels.h"

namespace ortolan::onednn {
namespace {

using Form = Operation::Form;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

std::optional<float> Bound(const Node& node, int i, const Tensor* tensor,
                           float omitted) {
  if (node.input(i) == kNoValue) return omitted;
  if (tensor == nullptr || tensor->size() != 1 ||
      std::isnan(*tensor->data<float>()))
    return std::nullopt;
  return *tensor->data<float>();
}

}  // namespace

std::optional<Formula> FormulaOf(
    const Node& node, absl::FunctionRef<const Tensor*(int)> constant) {
  Formula::Term term;
  if (const auto* unary = node.As<UnaryOp>()) {
    term.operation =
        unary->kind == UnaryKind::kRelu
            ? Operation{.form = Form::kClamp, .alpha = 0, .beta = kInfinity}
            : Operation{.unary = unary->kind,
                        .alpha = unary->alpha,
                        .beta = unary->beta};
  } else if (const auto* binary = node.As<BinaryOp>()) {
    term = {{.form = Form::kBinary, .binary = binary->kind}, 0, 1};
  } else if (node.As<ClipOp>() != nullptr) {
    const std::optional<float> low = Bound(node, 1, constant(1), -kInfinity);
    const std::optional<float> high = Bound(node, 2, constant(2), kInfinity);
    if (!low || !high) return std::nullopt;
    term.operation = {.form = Form::kClamp, .alpha = *low, .beta = *high};
  } else {
    return std::nullopt;
  }
  if (FindOperationKernel(term.operation) == nullptr) return std::nullopt;
  return Formula{.num_inputs = term.b + 1, .terms = {term}};
}

absl::Status FormulaOp::Infer(InferContext& context) const {
  return InferBroadcast(context, context.shape(0), 1);
}

uint64_t FullSizeInputs(const Operands& operands, int first) {
  uint64_t mask = 0;
  for (int i = first; i < std::min(operands.num_inputs(), 64); ++i) {
    if (operands.has_input(i) &&
        operands.input(i).size() == operands.output(0).size())
      mask |= InputMask(i);
  }
  return mask;
}

absl::Status InferBroadcast(InferContext& context, Shape shape, int first) {
  for (int i = first; i < context.num_inputs(); ++i) {
    ABSL_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, context.shape(i)));
  }
  return context.SetOutput(0, shape);
}

}  // namespace ortolan::onednn
