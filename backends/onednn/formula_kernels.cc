// The operators that run as one formula.

#include <limits>
#include <utility>
#include <vector>

#include "backends/onednn/families.h"
#include "backends/onednn/formula_plan.h"

namespace ortolan::onednn {
namespace {

using Form = Operation::Form;

// `shapes` gives the formula's inputs, which are the node's first ones.
Step FormulaStep(const Formula& formula, absl::Span<const ShapeView> shapes,
                 absl::InlinedVector<int, 8> inputs) {
  FormulaPlan plan(formula, shapes);
  const size_t scratch_bytes = plan.scratch_bytes();
  return {.run =
              [plan = std::move(plan),
               inputs = std::move(inputs)](RunContext& context) {
                FormulaPlan::Buffers buffers{
                    .out = context.output(0).mutable_data<float>(),
                    .scratch = context.scratch<float>()};
                for (int input : inputs)
                  buffers.inputs.push_back(context.input(input).data<float>());
                plan.Run(context, buffers);
                return absl::OkStatus();
              },
          .scratch_bytes = scratch_bytes};
}

Kernel FormulaKernel(Formula formula) {
  return {.prepare =
              [formula = std::move(formula)](
                  const PrepareContext& context) -> absl::StatusOr<Step> {
    absl::InlinedVector<ShapeView, 8> shapes;
    absl::InlinedVector<int, 8> inputs;
    for (int i = 0;
         i < context.num_inputs() && std::ssize(inputs) < formula.num_inputs;
         ++i) {
      if (!context.has_input(i)) continue;
      shapes.push_back(context.shape(i));
      inputs.push_back(i);
    }
    return FormulaStep(formula, shapes, std::move(inputs));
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
  return FormulaKernel(*std::move(formula));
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
  return FormulaKernel(std::move(formula));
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
