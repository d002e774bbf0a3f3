#include "backends/onednn/epilogue.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "runtime/base/memory.h"

namespace ortolan::onednn {
namespace {

// If the formula reads its input 0 only through its first term, drops that term
// and lets the input stand for it.
bool DropFirstTerm(Formula& formula) {
  const auto reads_raw = [](const Formula::Term& term) {
    return term.a == 0 || term.b == 0;
  };
  if (std::any_of(formula.terms.begin() + 1, formula.terms.end(), reads_raw))
    return false;
  formula.terms.erase(formula.terms.begin());
  for (Formula::Term& term : formula.terms) {
    for (int* operand : {&term.a, &term.b})
      *operand = *operand == formula.num_inputs
                     ? 0
                     : *operand - (*operand > formula.num_inputs);
  }
  return true;
}

}  // namespace

absl::Status OpWithEpilogue::Infer(InferContext& context) const {
  ABSL_ASSIGN_OR_RETURN(Shape shape, RawShape(context));
  return InferBroadcast(context, std::move(shape), kFirstEpilogueInput);
}

Epilogue::Epilogue(const Formula& formula, const Operands& operands,
                   ShapeView raw_shape, Use use) {
  if (formula.terms.empty()) return;
  absl::InlinedVector<ShapeView, 8> shapes = {raw_shape};
  for (int i = OpWithEpilogue::kFirstEpilogueInput; i < operands.num_inputs();
       ++i)
    shapes.push_back(operands.shape(i));
  Formula rest = formula;
  if (NumElements(raw_shape) != operands.output(0).size()) {
    raw_bytes_ = RoundUp(NumElements(raw_shape) * sizeof(float), kAlignment);
  } else if (use == Use::kByBlock) {
    TakeFinish(rest, shapes);
    if (rest.terms.empty()) return;
    plan_ = FormulaPlan::ForBlocks(rest, shapes);
    by_block_ = plan_.has_value();
  }
  if (!plan_) plan_.emplace(rest, shapes);
}

void Epilogue::TakeFinish(Formula& formula,
                          absl::Span<const ShapeView> shapes) {
  const Formula::Term sum = formula.terms.front();
  const int other = std::max(sum.a, sum.b);
  if (sum.operation.Is(BinaryKind::kAdd) && std::min(sum.a, sum.b) == 0 &&
      other > 0 && NumElements(shapes[other]) == NumElements(shapes[0]) &&
      DropFirstTerm(formula)) {
    residual_input_ = OpWithEpilogue::kFirstEpilogueInput + other - 1;
  }
  if (formula.terms.empty()) return;
  const Formula::Term clamp = formula.terms.front();
  if (clamp.operation.form == Operation::Form::kClamp && clamp.a == 0 &&
      DropFirstTerm(formula)) {
    finish_ = {.clamps = true,
               .low = clamp.operation.alpha,
               .high = clamp.operation.beta};
  }
}

std::optional<uint64_t> Epilogue::RowInputs(const Operands& operands) const {
  if (scratch_bytes() > 0 || (plan_ && !by_block_)) return std::nullopt;
  return InputMask(0) |
         FullSizeInputs(operands, OpWithEpilogue::kFirstEpilogueInput);
}

void Epilogue::Run::AllBlocks(const RunContext& context, int64_t rows,
                              int64_t columns) const {
  if (epilogue_->by_block_)
    context.ParallelRanges(rows, columns, [&](IndexRange range, int) {
      Block(range, {0, columns});
    });
}

Epilogue::Run Epilogue::Begin(const RunContext& context) const {
  Run run;
  run.epilogue_ = this;
  auto* out = context.output(0).mutable_data<float>();
  run.raw_ = raw_bytes_ > 0 ? context.scratch<float>() : out;
  run.finish_ = finish_;
  if (residual_input_ >= 0)
    run.finish_.residual = context.input(residual_input_).data<float>();
  if (!plan_) return run;
  run.buffers_ = {
      .inputs = {run.raw_},
      .out = out,
      .scratch = context.scratch<float>() + raw_bytes_ / sizeof(float)};
  for (int i = OpWithEpilogue::kFirstEpilogueInput; i < context.num_inputs();
       ++i)
    run.buffers_.inputs.push_back(context.input(i).data<float>());
  if (by_block_) plan_->RunEarlyPasses(context, run.buffers_);
  return run;
}

}  // namespace ortolan::onednn
