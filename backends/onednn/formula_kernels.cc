// The operators that run as one formula.

#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "backends/onednn/families.h"
#include "backends/onednn/formula_plan.h"

namespace ortolan::onednn {
namespace {

using Form = Operation::Form;

// A formula's inputs are the first that its node has.
class FormulaInputs {
 public:
  FormulaInputs(const Formula& formula, const Operands& operands) {
    for (int i = 0;
         i < operands.num_inputs() && std::ssize(inputs_) < formula.num_inputs;
         ++i) {
      if (operands.has_input(i)) inputs_.push_back(i);
    }
  }

  absl::InlinedVector<ShapeView, 8> Shapes(const Operands& operands) const {
    absl::InlinedVector<ShapeView, 8> shapes;
    for (int input : inputs_) shapes.push_back(operands.shape(input));
    return shapes;
  }

  FormulaPlan::Buffers Buffers(const RunContext& context) const {
    FormulaPlan::Buffers buffers{.out = context.output(0).mutable_data<float>(),
                                 .scratch = context.scratch<float>()};
    for (int input : inputs_)
      buffers.inputs.push_back(context.input(input).data<float>());
    return buffers;
  }

 private:
  absl::InlinedVector<int, 8> inputs_;
};

Step FormulaStep(const Formula& formula, const Operands& operands) {
  const FormulaInputs inputs(formula, operands);
  FormulaPlan plan(formula, inputs.Shapes(operands));
  const size_t scratch_bytes = plan.scratch_bytes();
  return {.run =
              [plan = std::move(plan), inputs](RunContext& context) {
                plan.Run(context, inputs.Buffers(context));
                return absl::OkStatus();
              },
          .scratch_bytes = scratch_bytes};
}

std::optional<RowStep> FormulaRowStep(const Formula& formula,
                                      const Operands& operands) {
  const FormulaInputs inputs(formula, operands);
  std::optional<FormulaPlan> plan =
      FormulaPlan::ForBlocks(formula, inputs.Shapes(operands));
  if (!plan || plan->scratch_bytes() > 0) return std::nullopt;
  return RowStep{.run =
                     [plan = *std::move(plan), inputs](
                         const RunContext& context, IndexRange rows) {
                       plan.RunBlock(inputs.Buffers(context), rows,
                                     {0, context.output(0).dim(-1)});
                     },
                 .row_inputs = FullSizeInputs(operands, 0)};
}

Kernel FormulaKernel(const Formula& formula) {
  return {.prepare = [formula](const PrepareContext& context)
              -> absl::StatusOr<Step> { return FormulaStep(formula, context); },
          .prepare_rows =
              [formula](const PrepareContext& context) {
                return FormulaRowStep(formula, context);
              }};
}

void AppendTerm(Formula& formula, BinaryKind kind, int a, int b) {
  formula.terms.push_back({{.form = Form::kBinary, .binary = kind}, a, b});
}

absl::StatusOr<Kernel> CreateFormula(const FormulaOp& op,
                                     const KernelRequest& /*request*/) {
  return FormulaKernel(op.formula);
}

template <typename OpType>
absl::StatusOr<Kernel> CreateSingle(const OpType& /*op*/,
                                    const KernelRequest& request) {
  for (int i = 0; i < request.num_inputs(); ++i)
    ABSL_RETURN_IF_ERROR(request.RequireType(i, DataType::kFloat));
  std::optional<Formula> formula =
      FormulaOf(request.node(), [&](int i) { return request.constant(i); });
  if (!formula) return Unsupported("this function has no vector kernel");
  return FormulaKernel(*formula);
}

absl::StatusOr<Kernel> CreateClipToInputs(const ClipOp& /*op*/,
                                          const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  Formula formula{.num_inputs =
                      1 + request.has_input(1) + request.has_input(2)};
  if (request.has_input(1)) AppendTerm(formula, BinaryKind::kMax, 0, 1);
  if (request.has_input(2))
    AppendTerm(formula, BinaryKind::kMin,
               request.has_input(1) ? formula.num_inputs : 0,
               formula.num_inputs - 1);
  return FormulaKernel(formula);
}

}  // namespace

void AddFormulaKernels(KernelTable& table) {
  table.Add(CreateFormula);
  table.Add(CreateSingle<UnaryOp>);
  table.Add(CreateSingle<BinaryOp>);
  table.Add(CreateSingle<ClipOp>);
  table.Add(CreateClipToInputs);
}

}  // namespace ortolan::onednn
