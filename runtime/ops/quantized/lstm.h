#ifndef ORTOLAN_RUNTIME_OPS_QUANTIZED_LSTM_H_
#define ORTOLAN_RUNTIME_OPS_QUANTIZED_LSTM_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/recurrent.h"

namespace ortolan {

// The recurrence of DynamicQuantizeLSTM with the default activations. At each
// step the hidden state is quantised as by DynamicQuantizeLinear.
struct QuantizedLstmOp : Op {
  // kGates is what the input and the biases add, [steps, batch, directions * 4
  // * hidden]. kWeights is [directions, hidden, 4 * hidden], and its parameters
  // [directions] or [directions, 4 * hidden]. The other inputs and the outputs
  // are RecurrentOp's.
  enum Input : uint8_t { kGates, kWeights, kScales, kZeros };

  // For operands that have passed Infer.
  RecurrentGeometry Geometry(const Operands& operands) const;
  // The time at which a sample is after `step` steps. Beyond its length, that
  // is where its output is zero.
  int64_t Time(int64_t direction, int64_t step, int64_t length) const {
    return step < length && lstm.RunsBackward(direction) ? length - 1 - step
                                                         : step;
  }
  // Between a direction's state and rows that are `stride` apart. Either does
  // what it should with an omitted input or output.
  void ReadState(const Operands& operands, int input, int64_t direction,
                 float* rows, int64_t stride) const;
  void WriteState(const Operands& operands, int output, int64_t direction,
                  const float* rows, int64_t stride) const;

  absl::Status Infer(InferContext& context) const override;

  RecurrentOp lstm;
};

void RegisterQuantizedLstmOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_QUANTIZED_LSTM_H_
