#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/ops/quantized/lstm.h"
#include "runtime/ops/quantized/quantize.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

using enum QuantizedLstmOp::Input;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The quantised state, [batch, hidden], times one direction's weights.
std::vector<float> MultiplyState(const std::vector<float>& state,
                                 const std::vector<int32_t>& weights,
                                 int64_t direction, const Operands& operands) {
  const int64_t hidden = operands.shape(kWeights)[1];
  const int64_t columns = 4 * hidden;
  const DynamicQuantizeOp::Parameters parameters =
      DynamicQuantizeOp::ParametersOf(state);
  std::vector<int32_t> levels;
  for (float value : state)
    levels.push_back(QuantizedRange{0, 255}.Quantize(value / parameters.scale,
                                                     parameters.zero_point) -
                     parameters.zero_point);
  std::vector<float> products(4 * state.size());
  for (int64_t i = 0; i < std::ssize(products); ++i) {
    const int64_t parameter =
        operands.input(kScales).size() == operands.shape(kWeights)[0]
            ? direction
            : direction * columns + i % columns;
    const auto zero = ElementAs<int32_t>(operands.input(kZeros), parameter);
    int64_t sum = 0;
    for (int64_t k = 0; k < hidden; ++k)
      sum += levels[i / columns * hidden + k] *
             (weights[(direction * hidden + k) * columns + i % columns] - zero);
    products[i] =
        static_cast<float>(sum) *
        (parameters.scale * operands.input(kScales).data<float>()[parameter]);
  }
  return products;
}

absl::Status RunQuantizedLstm(const QuantizedLstmOp& op, RunContext& context) {
  const RecurrentGeometry g = op.Geometry(context);
  ABSL_RETURN_IF_ERROR(RecurrentOp::CheckLengths(context, g.steps));
  const std::vector<int32_t> weights = ReadAs<int32_t>(context.input(kWeights));
  std::vector<float> hidden(g.batch * g.hidden);
  std::vector<float> cell(hidden.size());
  for (int64_t direction = 0; direction < g.directions; ++direction) {
    op.ReadState(context, RecurrentOp::kInitialHidden, direction, hidden.data(),
                 g.hidden);
    op.ReadState(context, RecurrentOp::kInitialCell, direction, cell.data(),
                 g.hidden);
    for (int64_t step = 0; step < g.steps; ++step) {
      ABSL_RETURN_IF_ERROR(context.CheckCancelled());
      const std::vector<float> products =
          MultiplyState(hidden, weights, direction, context);
      for (int64_t i = 0; i < std::ssize(hidden); ++i) {
        const int64_t sample = i / g.hidden;
        const int64_t unit = i % g.hidden;
        const int64_t length = RecurrentOp::Length(context, sample, g.steps);
        const int64_t time = op.Time(direction, step, length);
        const float* from_input =
            context.input(kGates).data<float>() +
            (g.InputRow(time, sample) * g.directions + direction) * 4 *
                g.hidden;
        const auto gate = [&](int index) {
          return from_input[index * g.hidden + unit] +
                 products[(4 * sample + index) * g.hidden + unit];
        };
        if (step < length) {
          cell[i] = static_cast<float>(Sigmoid(gate(2)) * cell[i] +
                                       Sigmoid(gate(0)) * std::tanh(gate(3)));
          hidden[i] = static_cast<float>(Sigmoid(gate(1)) * std::tanh(cell[i]));
        }
        if (context.has_output(RecurrentOp::kY)) {
          context.output(RecurrentOp::kY)
              .mutable_data<float>()[g.OutputRow(time, direction, sample) *
                                         g.hidden +
                                     unit] = step < length ? hidden[i] : 0;
        }
      }
    }
    op.WriteState(context, RecurrentOp::kFinalHidden, direction, hidden.data(),
                  g.hidden);
    op.WriteState(context, RecurrentOp::kFinalCell, direction, cell.data(),
                  g.hidden);
  }
  return absl::OkStatus();
}

}  // namespace

void AddQuantizedLstmKernels(KernelTable& table) {
  table.Add(RunQuantizedLstm);
}

}  // namespace ortolan::reference
