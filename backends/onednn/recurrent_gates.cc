#include "backends/onednn/recurrent_gates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/recurrent_gates.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

void RunGatesHere(GateStep step, const GateRow& shared_row) {
  // A copy, which the stores below cannot alias.
  const GateRow row = shared_row;
  const FloatTag d;
  for (int64_t i = 0; i < row.units; i += kFloatLanes) {
    auto part = [&](const float* gates, int gate) HWY_ATTR {
      return hn::LoadU(d, gates + gate * row.gate_stride + i);
    };
    auto sum = [&](int gate) HWY_ATTR {
      return hn::Add(part(row.from_input, gate), part(row.from_hidden, gate));
    };
    switch (step) {
      case GateStep::kSimple:
        hn::StoreU(Tanh(sum(0)), d, row.hidden + i);
        break;
      case GateStep::kLstm: {
        const auto added = hn::Mul(Sigmoid(sum(0)), Tanh(sum(3)));
        hn::StoreU(
            hn::MulAdd(Sigmoid(sum(2)), hn::LoadU(d, row.cell + i), added), d,
            row.cell + i);
        break;
      }
      case GateStep::kGruReset:
        hn::StoreU(hn::Mul(Sigmoid(sum(1)), hn::LoadU(d, row.previous + i)), d,
                   row.cell + i);
        break;
      case GateStep::kLinearGru:
      case GateStep::kGruUpdate: {
        const auto candidate =
            Tanh(step == GateStep::kGruUpdate
                     ? sum(2)
                     : hn::MulAdd(Sigmoid(sum(1)), part(row.from_hidden, 2),
                                  part(row.from_input, 2)));
        hn::StoreU(
            hn::MulAdd(Sigmoid(sum(0)),
                       hn::Sub(hn::LoadU(d, row.previous + i), candidate),
                       candidate),
            d, row.hidden + i);
        break;
      }
    }
  }
  // A loop of its own keeps the chains of dependent instructions short.
  for (int64_t i = 0; i < row.units && step == GateStep::kLstm;
       i += kFloatLanes) {
    const auto output =
        hn::Add(hn::LoadU(d, row.from_input + row.gate_stride + i),
                hn::LoadU(d, row.from_hidden + row.gate_stride + i));
    hn::StoreU(hn::Mul(Sigmoid(output), Tanh(hn::LoadU(d, row.cell + i))), d,
               row.hidden + i);
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(RunGatesHere);

void RunGates(GateStep step, const GateRow& row) {
  HWY_DYNAMIC_DISPATCH(RunGatesHere)(step, row);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
