#include "backends/onednn/recurrent_gates.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/recurrent_gates.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"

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

// For the default functions and no extras, with pairs of vectors
// interleaved and no branches.
void StepPlainLstm(const Gates& g) {
  for (int64_t i = 0; i < g.row.units; i += 2 * kFloatLanes) {
    const int64_t j = i + kFloatLanes;
    const WideFloats open =
        Sigmoid(WideFloats{g.Sum(i, 0), g.Sum(j, 0), g.Sum(i, 2), g.Sum(j, 2)});
    g.Store(
        hn::MulAdd(open.c, g.Load(g.row.cell, i), open.a * Tanh(g.Sum(i, 3))),
        g.row.cell, i);
    g.Store(
        hn::MulAdd(open.d, g.Load(g.row.cell, j), open.b * Tanh(g.Sum(j, 3))),
        g.row.cell, j);
  }
  for (int64_t i = 0; i < g.row.units; i += kFloatLanes)
    g.Store(Sigmoid(g.Sum(i, 1)) * Tanh(g.Load(g.row.cell, i)), g.row.hidden,
            i);
}

void StepLstm(const Gates& g, bool input_forget) {
  if (!input_forget && g.row.peepholes == nullptr &&
      g.clip >= std::numeric_limits<float>::max() &&
      g.functions[0].kind == GateFunction::kSigmoid &&
      g.functions[1].kind == GateFunction::kTanh &&
      g.functions[2].kind == GateFunction::kTanh)
    return StepPlainLstm(g);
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

template <int Gates>
void MultiplyGates(const TwoSteps& p, int64_t first_gate) {
  constexpr int kVectors = Gates * kPanelVectors;
  const FloatTag d;
  const int64_t stride = p.weights_stride;
  const float* weights = p.weights + first_gate * stride;
  const auto place = [&](int v) {
    return (first_gate + v / kPanelVectors) * p.gate_stride +
           v % kPanelVectors * kFloatLanes;
  };
  const auto row = [&](int64_t k, int v) {
    return weights + v / kPanelVectors * stride + k * kPanelFloats +
           v % kPanelVectors * kFloatLanes;
  };
  Floats sums[kVectors];
  Floats next[kVectors];
  Unrolled<kVectors>([&](int v) HWY_ATTR {
    sums[v] = hn::LoadU(d, p.start + place(v));
    next[v] = hn::LoadU(d, p.next_start + place(v));
  });
  for (int64_t k = p.shared.begin; k < p.shared.end; ++k) {
    Unrolled<kVectors>([&](int v) HWY_ATTR {
      const Floats weight = hn::LoadU(d, row(k, v));
      sums[v] = hn::MulAdd(Splat(p.state[k]), weight, sums[v]);
      next[v] = hn::MulAdd(Splat(p.next_state[k]), weight, next[v]);
    });
  }
  Unrolled<kVectors>(
      [&](int v) HWY_ATTR { hn::StoreU(next[v], d, p.next_sums + place(v)); });
  for (const IndexRange& units : p.alone) {
    for (int64_t k = units.begin; k < units.end; ++k) {
      Unrolled<kVectors>([&](int v) HWY_ATTR {
        sums[v] =
            hn::MulAdd(Splat(p.state[k]), hn::LoadU(d, row(k, v)), sums[v]);
      });
    }
  }
  Unrolled<kVectors>(
      [&](int v) HWY_ATTR { hn::StoreU(sums[v], d, p.sums + place(v)); });
}

}  // namespace

void MultiplyTwoStepsHere(const TwoSteps& product) {
  if (product.gates == 1) return MultiplyGates<1>(product, 0);
  if (product.gates == 3) return MultiplyGates<3>(product, 0);
  for (int64_t gate = 0; gate < product.gates; gate += 2)
    MultiplyGates<2>(product, gate);
}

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

HWY_EXPORT(MultiplyTwoStepsHere);
HWY_EXPORT(RunGatesHere);

void MultiplyTwoSteps(const TwoSteps& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyTwoStepsHere)(product);
}

void RunGates(const RecurrentOp& op, int64_t direction, GateStep step,
              const GateRow& row) {
  HWY_DYNAMIC_DISPATCH(RunGatesHere)(op, direction, step, row);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
