// The vector loops of a recurrent step.

#ifndef ORTOLAN_BACKENDS_ONEDNN_RECURRENT_GATES_H_
#define ORTOLAN_BACKENDS_ONEDNN_RECURRENT_GATES_H_

#include <cstdint>

#include "runtime/base/arithmetic.h"
#include "runtime/ops/recurrent.h"

namespace ortolan::onednn {

// Some units of one sample. All but the peepholes are padded to whole panels.
struct GateRow {
  int64_t units = 0;
  // What the input and the previous state add to each gate, biases included.
  // One gate's units lie `gate_stride` after another's.
  const float* from_input = nullptr;
  const float* from_hidden = nullptr;
  int64_t gate_stride = 0;
  const float* previous = nullptr;
  float* hidden = nullptr;
  // An LSTM's cell state, or where a GRU keeps its reset state.
  float* cell = nullptr;
  // May be null.
  const float* peepholes = nullptr;
  int64_t peephole_stride = 0;
};

enum class GateStep : uint8_t {
  kSimple,
  kLstm,
  // A GRU with linear_before_reset.
  kLinearGru,
  // Any other GRU takes two steps, with the product of the reset state between.
  kGruReset,
  kGruUpdate,
};

void RunGates(const RecurrentOp& op, int64_t direction, GateStep step,
              const GateRow& row);

// One panel of each gate's recurrent weights, times one sample's states.
struct TwoSteps {
  int64_t gates = 0;
  const float* weights = nullptr;
  // From gate to gate: in the weights, and in the sums and their starts.
  int64_t weights_stride = 0;
  int64_t gate_stride = 0;
  const float* state = nullptr;
  const float* next_state = nullptr;
  // The units of both states that are multiplied, and those of the first alone.
  IndexRange shared;
  IndexRange alone[3];
  // `start` may be `next_sums`.
  const float* start = nullptr;
  float* sums = nullptr;
  const float* next_start = nullptr;
  float* next_sums = nullptr;
};

void MultiplyTwoSteps(const TwoSteps& product);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_RECURRENT_GATES_H_
