#include "runtime/ops/recurrent.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backends/reference/families.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

using Vector = std::vector<double>;

double Evaluate(const GateFunction& function, double x) {
  switch (function.kind) {
    case GateFunction::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case GateFunction::kTanh:
      return std::tanh(x);
    case GateFunction::kRelu:
      return x < 0 ? 0 : x;
    case GateFunction::kAffine:
      return function.alpha * x + function.beta;
    case GateFunction::kLeakyRelu:
      return x < 0 ? function.alpha * x : x;
    case GateFunction::kThresholdedRelu:
      return x <= function.alpha ? 0 : x;
    case GateFunction::kScaledTanh:
      return function.alpha * std::tanh(function.beta * x);
    case GateFunction::kHardSigmoid:
      return std::clamp(function.alpha * x + function.beta, 0.0, 1.0);
    case GateFunction::kElu:
      return x < 0 ? function.alpha * std::expm1(x) : x;
    case GateFunction::kSoftsign:
      return x / (1 + std::abs(x));
    case GateFunction::kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

Vector ReadOrZeros(const RunContext& context, int input, int64_t size) {
  return context.has_input(input) ? ReadAs<double>(context.input(input))
                                  : Vector(size);
}

// One direction's weights, and the step that they make.
class Cell {
 public:
  Cell(const RecurrentOp& op, const RecurrentGeometry& g, int64_t direction,
       const RunContext& context)
      : op_(op),
        size_(g.hidden),
        input_size_(g.input_size),
        functions_(op.FunctionsOf(direction)) {
    auto read = [&](int input, int64_t count) {
      const Vector all = ReadOrZeros(context, input, g.directions * count);
      return Vector(all.begin() + direction * count,
                    all.begin() + (direction + 1) * count);
    };
    weights_ = read(RecurrentOp::kWeights, op.gates() * size_ * input_size_);
    recurrence_ = read(RecurrentOp::kRecurrence, op.gates() * size_ * size_);
    bias_ = read(RecurrentOp::kBias, 2 * op.gates() * size_);
    if (context.has_input(RecurrentOp::kPeepholes))
      peepholes_ = read(RecurrentOp::kPeepholes, 3 * size_);
  }

  void Step(const double* x, double* hidden, double* cell) const {
    const Vector h(hidden, hidden + size_);
    if (op_.kind == CellKind::kLstm) {
      StepLstm(x, h, hidden, cell);
    } else if (op_.kind == CellKind::kGru) {
      StepGru(x, h, hidden);
    } else {
      for (int64_t j = 0; j < size_; ++j)
        hidden[j] = Activate(0, FromInput(0, j, x) + FromHidden(0, j, h));
    }
  }

 private:
  double FromInput(int64_t gate, int64_t unit, const double* x) const {
    const int64_t row = gate * size_ + unit;
    return std::inner_product(x, x + input_size_,
                              weights_.begin() + row * input_size_, bias_[row]);
  }
  double FromHidden(int64_t gate, int64_t unit, const Vector& h) const {
    const int64_t row = gate * size_ + unit;
    return std::inner_product(h.begin(), h.end(),
                              recurrence_.begin() + row * size_,
                              bias_[op_.gates() * size_ + row]);
  }
  double Activate(int function, double x) const {
    return Evaluate(functions_[function],
                    std::clamp<double>(x, -op_.clip, op_.clip));
  }

  void StepGru(const double* x, const Vector& h, double* hidden) const {
    Vector reset(size_);
    Vector reset_hidden(size_);
    for (int64_t j = 0; j < size_; ++j) {
      reset[j] = Activate(0, FromInput(1, j, x) + FromHidden(1, j, h));
      reset_hidden[j] = reset[j] * h[j];
    }
    for (int64_t j = 0; j < size_; ++j) {
      const double update =
          Activate(0, FromInput(0, j, x) + FromHidden(0, j, h));
      const double recurrent = op_.linear_before_reset
                                   ? reset[j] * FromHidden(2, j, h)
                                   : FromHidden(2, j, reset_hidden);
      hidden[j] = (1 - update) * Activate(1, FromInput(2, j, x) + recurrent) +
                  update * h[j];
    }
  }

  void StepLstm(const double* x, const Vector& h, double* hidden,
                double* cell) const {
    for (int64_t j = 0; j < size_; ++j) {
      auto gate = [&](int64_t index) {
        const double peek =
            peepholes_.empty() ? 0 : peepholes_[index * size_ + j] * cell[j];
        return Activate(
            0, FromInput(index, j, x) + FromHidden(index, j, h) + peek);
      };
      const double input = gate(0);
      const double forget = op_.input_forget ? 1 - input : gate(2);
      cell[j] = forget * cell[j] +
                input * Activate(1, FromInput(3, j, x) + FromHidden(3, j, h));
      hidden[j] = gate(1) * Evaluate(functions_[2], cell[j]);
    }
  }

  const RecurrentOp& op_;
  int64_t size_;
  int64_t input_size_;
  const GateFunction* functions_;
  Vector weights_;
  Vector recurrence_;
  Vector bias_;
  Vector peepholes_;
};

absl::Status RunRecurrent(const RecurrentOp& op, RunContext& context) {
  const RecurrentGeometry g = op.Geometry(context);
  ABSL_RETURN_IF_ERROR(op.CheckLengths(context, g.steps));
  const int64_t state_size = g.directions * g.batch * g.hidden;
  const Vector x = ReadAs<double>(context.input(RecurrentOp::kX));
  Vector hidden = ReadOrZeros(context, RecurrentOp::kInitialHidden, state_size);
  Vector cells = ReadOrZeros(context, RecurrentOp::kInitialCell, state_size);
  Vector y(context.has_output(RecurrentOp::kY) ? g.steps * state_size : 0);
  for (int64_t direction = 0; direction < g.directions; ++direction) {
    const Cell cell(op, g, direction, context);
    for (int64_t sample = 0; sample < g.batch; ++sample) {
      double* h = hidden.data() + g.StateRow(direction, sample) * g.hidden;
      double* c = cells.data() + g.StateRow(direction, sample) * g.hidden;
      const int64_t length = op.Length(context, sample, g.steps);
      if (length == 0) {
        std::fill_n(h, g.hidden, 0);
        std::fill_n(c, g.hidden, 0);
      }
      for (int64_t step = 0; step < length; ++step) {
        ABSL_RETURN_IF_ERROR(context.CheckCancelled());
        const int64_t time =
            op.RunsBackward(direction) ? length - 1 - step : step;
        cell.Step(x.data() + g.InputRow(time, sample) * g.input_size, h, c);
        if (!y.empty())
          std::copy_n(
              h, g.hidden,
              y.begin() + g.OutputRow(time, direction, sample) * g.hidden);
      }
    }
  }
  if (context.has_output(RecurrentOp::kY))
    WriteFrom(y, context.output(RecurrentOp::kY));
  if (context.has_output(RecurrentOp::kFinalHidden))
    WriteFrom(hidden, context.output(RecurrentOp::kFinalHidden));
  if (context.has_output(RecurrentOp::kFinalCell))
    WriteFrom(cells, context.output(RecurrentOp::kFinalCell));
  return absl::OkStatus();
}

}  // namespace

void AddRecurrentKernels(KernelTable& table) { table.Add(RunRecurrent); }

}  // namespace ortolan::reference
