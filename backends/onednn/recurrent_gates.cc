#include "backends/onednn/recurrent_gates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/recurrent_gates.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

HWY_NOINLINE Floats EvaluateRare(const GateFunction& function, Floats x) {
  const Floats alpha = Splat(function.alpha);
  const Floats beta = Splat(function.beta);
  switch (function.kind) {
    case GateFunction::kRelu:
      return AtLeast(x, Splat(0));
    case GateFunction::kAffine:
      return hn::MulAdd(alpha, x, beta);
    case GateFunction::kLeakyRelu:
      return hn::IfThenElse(x < Splat(0), alpha * x, x);
    case GateFunction::kThresholdedRelu:
      return hn::IfThenZeroElse(x <= alpha, x);
    case GateFunction::kScaledTanh:
      return alpha * Tanh(beta * x);
    case GateFunction::kHardSigmoid:
      return Clamp(hn::MulAdd(alpha, x, beta), 0, 1);
    case GateFunction::kElu:
      return hn::IfThenElse(x < Splat(0), alpha * NegativeExpm1(x), x);
    case GateFunction::kSoftsign:
      return x / (hn::Abs(x) + Splat(1));
    default:
      return Softplus(x);
  }
}

HWY_INLINE Floats Evaluate(const GateFunction& function, Floats x) {
  if (function.kind == GateFunction::kSigmoid) return Sigmoid(x);
  return function.kind == GateFunction::kTanh ? Tanh(x)
                                              : EvaluateRare(function, x);
}

// Its members act on the vector of units that starts at `i`.
struct Gates {
  HWY_INLINE Floats Load(const float* from, int64_t i, int gate = 0) const {
    return hn::LoadU(FloatTag(), from + gate * row.gate_stride + i);
  }
  HWY_INLINE void Store(Floats value, float* to, int64_t i) const {
    hn::StoreU(value, FloatTag(), to + i);
  }
  HWY_INLINE Floats Sum(int64_t i, int gate) const {
    return Load(row.from_input, i, gate) + Load(row.from_hidden, i, gate);
  }
  HWY_INLINE Floats Activate(int function, Floats x) const {
    return Evaluate(functions[function], Clamp(x, -clip, clip));
  }

  // A gate proper, which may peep at the cell state.
  HWY_INLINE Floats Open(int64_t i, int gate) const {
    if (row.peepholes == nullptr) return Activate(0, Sum(i, gate));
    return Activate(
        0, hn::MulAdd(LoadUpTo(row.peepholes + gate * row.peephole_stride + i,
                               row.units - i),
                      Load(row.cell, i), Sum(i, gate)));
  }

  GateRow row;
  const GateFunction* functions;
  float clip;
};

void StepLstm(const Gates& g, bool input_forget) {
  for (int64_t i = 0; i < g.row.units; i += kFloatLanes) {
    const Floats input = g.Open(i, 0);
    const Floats forget = input_forget ? Splat(1) - input : g.Open(i, 2);
    g.Store(hn::MulAdd(forget, g.Load(g.row.cell, i),
                       input * g.Activate(1, g.Sum(i, 3))),
            g.row.cell, i);
  }
  // A loop of its own keeps the chains of dependent instructions short.
  for (int64_t i = 0; i < g.row.units; i += kFloatLanes)
    g.Store(g.Open(i, 1) * Evaluate(g.functions[2], g.Load(g.row.cell, i)),
            g.row.hidden, i);
}

void UpdateGru(const Gates& g, bool linear) {
  for (int64_t i = 0; i < g.row.units; i += kFloatLanes) {
    const Floats candidate = g.Activate(
        1, linear ? hn::MulAdd(g.Open(i, 1), g.Load(g.row.from_hidden, i, 2),
                               g.Load(g.row.from_input, i, 2))
                  : g.Sum(i, 2));
    g.Store(hn::MulAdd(g.Open(i, 0), g.Load(g.row.previous, i) - candidate,
                       candidate),
            g.row.hidden, i);
  }
}

}  // namespace

void RunGatesHere(const RecurrentOp& op, int64_t direction, GateStep step,
                  const GateRow& row) {
  const Gates g = {row, op.FunctionsOf(direction), op.clip};
  switch (step) {
    case GateStep::kLstm:
      return StepLstm(g, op.input_forget);
    case GateStep::kLinearGru:
    case GateStep::kGruUpdate:
      return UpdateGru(g, step == GateStep::kLinearGru);
    case GateStep::kGruReset:
      for (int64_t i = 0; i < row.units; i += kFloatLanes)
        g.Store(g.Open(i, 1) * g.Load(row.previous, i), row.cell, i);
      return;
    case GateStep::kSimple:
      for (int64_t i = 0; i < row.units; i += kFloatLanes)
        g.Store(g.Open(i, 0), row.hidden, i);
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(RunGatesHere);

void RunGates(const RecurrentOp& op, int64_t direction, GateStep step,
              const GateRow& row) {
  HWY_DYNAMIC_DISPATCH(RunGatesHere)(op, direction, step, row);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
