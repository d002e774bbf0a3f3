// RNN, GRU and LSTM.

#ifndef ORTOLAN_RUNTIME_OPS_RECURRENT_H_
#define ORTOLAN_RUNTIME_OPS_RECURRENT_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

enum class CellKind : uint8_t { kSimple, kGru, kLstm };

struct GateFunction {
  enum Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus
  };

  Kind kind = kSigmoid;
  float alpha = 0;
  float beta = 0;
};

// Offsets count rows: of `input_size` elements in x, and of `hidden` elsewhere.
struct RecurrentGeometry {
  int64_t InputRow(int64_t time, int64_t sample) const {
    return batch_first ? sample * steps + time : time * batch + sample;
  }
  int64_t OutputRow(int64_t time, int64_t direction, int64_t sample) const {
    return batch_first ? (sample * steps + time) * directions + direction
                       : (time * directions + direction) * batch + sample;
  }
  int64_t StateRow(int64_t direction, int64_t sample) const {
    return batch_first ? sample * directions + direction
                       : direction * batch + sample;
  }

  int64_t steps = 0;
  int64_t batch = 0;
  int64_t input_size = 0;
  int64_t hidden = 0;
  int64_t directions = 1;
  bool batch_first = false;
};

// Beyond a sample's length its outputs are zero, and so is the final state of a
// sample of no length.
struct RecurrentOp : Op {
  enum Input : uint8_t {
    kX,
    kWeights,
    kRecurrence,
    kBias,
    kLengths,
    kInitialHidden,
    kInitialCell,
    kPeepholes
  };
  enum Output : uint8_t { kY, kFinalHidden, kFinalCell };

  // In the weights' order: update, reset and hidden for a GRU, and input,
  // output, forget and cell for an LSTM.
  int64_t gates() const {
    return kind == CellKind::kLstm ? 4 : kind == CellKind::kGru ? 3 : 1;
  }
  int64_t directions() const { return bidirectional ? 2 : 1; }
  bool RunsBackward(int64_t direction) const {
    return reverse || direction == 1;
  }
  bool HasDefaultFunctions() const;
  const GateFunction* FunctionsOf(int64_t direction) const {
    return functions.data() + direction * functions.size() / 2;
  }

  // For operands that have passed Infer.
  RecurrentGeometry Geometry(const Operands& operands) const;
  // Checks the values of input kLengths.
  static absl::Status CheckLengths(const Operands& operands, int64_t steps);
  static int64_t Length(const Operands& operands, int64_t sample,
                        int64_t steps) {
    return operands.has_input(kLengths)
               ? operands.input(kLengths).data<int32_t>()[sample]
               : steps;
  }

  absl::Status Infer(InferContext& context) const override;

  CellKind kind = CellKind::kSimple;
  // Zero to take it from the weights.
  int64_t hidden_size = 0;
  bool reverse = false;
  bool bidirectional = false;
  bool batch_first = false;
  bool linear_before_reset = false;
  bool input_forget = false;
  float clip = std::numeric_limits<float>::infinity();
  // One, two or three for each direction.
  std::vector<GateFunction> functions;
};

absl::StatusOr<RecurrentOp> ParseRecurrentAttributes(ParseContext& context,
                                                     CellKind kind);

void RegisterRecurrentOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_RECURRENT_H_
