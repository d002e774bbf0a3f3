#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"
#include "backends/onednn/quantized/elementwise.h"
#include "backends/onednn/quantized/integer_gemm.h"
#include "backends/onednn/recurrent_gates.h"
#include "runtime/ops/quantized/lstm.h"

namespace ortolan::onednn {
namespace {

using enum QuantizedLstmOp::Input;

struct Direction {
  IntegerWeights weights;
  // For each column. The sums are of the weights less their zero point.
  std::vector<int32_t> column_sums;
  std::vector<int32_t> row_factors;
  std::vector<float> scales;
};

// One direction's pass over the sequence, in scratch memory of its own.
class Pass {
 public:
  static size_t Bytes(const RecurrentGeometry& g) {
    return ArrayBytes(g) + IntegerScratchBytes(g.batch, g.hidden);
  }

  Pass(const QuantizedLstmOp& op, const Operands& operands, int64_t direction,
       std::byte* scratch)
      : op_(op),
        operands_(operands),
        g_(op.Geometry(operands)),
        direction_(direction),
        stride_(Stride(g_)),
        hidden_(reinterpret_cast<float*>(scratch)),
        cell_(hidden_ + g_.batch * stride_),
        from_hidden_(cell_ + g_.batch * stride_),
        from_input_(from_hidden_ + 4 * g_.batch * stride_),
        scales_(from_input_ + 4 * stride_),
        offsets_(reinterpret_cast<int32_t*>(scales_ + 4 * stride_)),
        levels_(reinterpret_cast<uint8_t*>(offsets_ + 4 * stride_)),
        product_scratch_(scratch + ArrayBytes(g_)) {}

  void Begin() const {
    op_.ReadState(operands_, RecurrentOp::kInitialHidden, direction_, hidden_,
                  stride_);
    op_.ReadState(operands_, RecurrentOp::kInitialCell, direction_, cell_,
                  stride_);
    // The gates are read in whole vectors.
    std::fill(from_hidden_, scales_, 0);
  }

  void Advance(const Direction& direction, int64_t step) const {
    MultiplyState(direction);
    const int64_t columns = 4 * g_.hidden;
    for (int64_t sample = 0; sample < g_.batch; ++sample) {
      const int64_t length = RecurrentOp::Length(operands_, sample, g_.steps);
      const int64_t time = op_.Time(direction_, step, length);
      float* hidden = hidden_ + sample * stride_;
      if (step < length) {
        const float* gates =
            operands_.input(kGates).data<float>() +
            (g_.InputRow(time, sample) * g_.directions + direction_) * columns;
        if (stride_ != g_.hidden)
          gates = std::copy_n(gates, columns, from_input_) - columns;
        RunGates(op_.lstm, direction_, GateStep::kLstm,
                 {.units = stride_,
                  .from_input = gates,
                  .from_hidden = from_hidden_ + 4 * sample * stride_,
                  .gate_stride = g_.hidden,
                  .hidden = hidden,
                  .cell = cell_ + sample * stride_});
        // The padding must not widen the range that is quantised.
        std::fill(hidden + g_.hidden, hidden + stride_, 0);
      }
      if (!operands_.has_output(RecurrentOp::kY)) continue;
      float* y = operands_.output(RecurrentOp::kY).mutable_data<float>() +
                 g_.OutputRow(time, direction_, sample) * g_.hidden;
      step < length ? std::copy_n(hidden, g_.hidden, y)
                    : std::fill_n(y, g_.hidden, 0);
    }
  }

  void End() const {
    op_.WriteState(operands_, RecurrentOp::kFinalHidden, direction_, hidden_,
                   stride_);
    op_.WriteState(operands_, RecurrentOp::kFinalCell, direction_, cell_,
                   stride_);
  }

 private:
  static int64_t Stride(const RecurrentGeometry& g) {
    return RoundUp(g.hidden, PanelWidth());
  }
  static size_t ArrayBytes(const RecurrentGeometry& g) {
    return RoundUp(((6 * g.batch + 12) * sizeof(float) + g.batch) * Stride(g),
                   64);
  }

  void MultiplyState(const Direction& direction) const {
    const auto [scale, zero_point] = QuantizeDynamically(
        absl::MakeSpan(hidden_, g_.batch * stride_), levels_);
    std::transform(direction.scales.begin(), direction.scales.end(), scales_,
                   [scale](float other) { return scale * other; });
    std::transform(direction.column_sums.begin(), direction.column_sums.end(),
                   offsets_,
                   [zero = static_cast<uint32_t>(zero_point)](int32_t sum) {
                     return -zero * sum;
                   });
    const SumEpilogue epilogue = {
        .offsets = offsets_,
        .row_factors = direction.row_factors.empty()
                           ? nullptr
                           : direction.row_factors.data(),
        .scales = scales_,
        .type = DataType::kFloat,
        .y = reinterpret_cast<std::byte*>(from_hidden_),
        .y_stride = 4 * stride_};
    MultiplyIntegers({levels_, stride_, 0, {0, g_.batch}}, direction.weights,
                     {0, 4 * g_.hidden}, epilogue, product_scratch_);
  }

  const QuantizedLstmOp& op_;
  const Operands& operands_;
  const RecurrentGeometry g_;
  const int64_t direction_;
  const int64_t stride_;
  float* const hidden_;
  float* const cell_;
  float* const from_hidden_;
  float* const from_input_;
  float* const scales_;
  int32_t* const offsets_;
  uint8_t* const levels_;
  std::byte* const product_scratch_;
};

absl::Status Run(const QuantizedLstmOp& op,
                 const std::vector<Direction>& directions,
                 RunContext& context) {
  constexpr int64_t kStepsBetweenChecks = 256;
  const RecurrentGeometry g = op.Geometry(context);
  ABSL_RETURN_IF_ERROR(RecurrentOp::CheckLengths(context, g.steps));
  int64_t first = 0;
  do {
    ABSL_RETURN_IF_ERROR(context.CheckCancelled());
    const int64_t end = std::min(first + kStepsBetweenChecks, g.steps);
    context.ParallelFor(g.directions, [&](int64_t direction, int) {
      const Pass pass(op, context, direction,
                      context.scratch() + direction * Pass::Bytes(g));
      if (first == 0) pass.Begin();
      for (int64_t step = first; step < end; ++step)
        pass.Advance(directions[direction], step);
      if (end == g.steps) pass.End();
    });
    first = end;
  } while (first < g.steps);
  return absl::OkStatus();
}

absl::StatusOr<Direction> PackDirection(const KernelRequest& request,
                                        int64_t index) {
  const Tensor& weights = *request.constant(kWeights);
  const int64_t depth = weights.dim(1);
  const int64_t columns = weights.dim(2);
  ABSL_ASSIGN_OR_RETURN(
      IntegerWeights packed,
      IntegerWeights::Pack({weights.data<uint8_t>() + index * depth * columns,
                            weights.type(), depth, columns, columns, 1},
                           request.options().threads));
  Direction direction = {std::move(packed)};
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t parameter =
        request.constant(kScales)->size() == weights.dim(0)
            ? index
            : index * columns + column;
    const int32_t factor =
        128 - (request.constant(kZeros)->data<uint8_t>()[parameter] ^
               SignFlip(weights.type()));
    direction.row_factors.push_back(factor);
    direction.column_sums.push_back(static_cast<int32_t>(
        direction.weights.column_sums()[column] + depth * factor));
    direction.scales.push_back(
        request.constant(kScales)->data<float>()[parameter]);
  }
  if (std::ranges::count(direction.row_factors, 0) == columns)
    direction.row_factors.clear();
  return direction;
}

absl::StatusOr<Kernel> CreateQuantizedLstm(const QuantizedLstmOp& op,
                                           const KernelRequest& request) {
  const Tensor* weights = request.constant(kWeights);
  const Tensor* scales = request.constant(kScales);
  const Tensor* zeros = request.constant(kZeros);
  if (weights == nullptr || scales == nullptr || zeros == nullptr)
    return Unsupported("the weights are not constant");
  const int64_t count = op.lstm.directions();
  if (weights->rank() != 3 || weights->size() == 0 ||
      weights->dim(0) != count || zeros->size() != scales->size() ||
      (scales->size() != count && scales->size() != count * weights->dim(2))) {
    return Unsupported("the weights' shapes disagree");
  }
  auto directions = std::make_shared<std::vector<Direction>>();
  for (int64_t i = 0; i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(Direction direction, PackDirection(request, i));
    directions->push_back(std::move(direction));
  }
  const auto prepare = [&op, directions](const PrepareContext& context) {
    const RecurrentGeometry g = op.Geometry(context);
    return Step{
        .run = [&op, &packed = *directions](
                   RunContext& run) { return Run(op, packed, run); },
        .scratch_bytes = g.directions * Pass::Bytes(g),
        .flops = 8.0 * g.steps * g.batch * g.directions * g.hidden * g.hidden};
  };
  return Kernel{.prepare = prepare, .absorbed_inputs = InputMask(kWeights)};
}

}  // namespace

void AddQuantizedLstmKernels(KernelTable& table) {
  table.Add(CreateQuantizedLstm);
}

}  // namespace ortolan::onednn
