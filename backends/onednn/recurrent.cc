// RNN, GRU and LSTM: one product for all the inputs, and then one small product
// and one pass over the gates per step.

#include "runtime/ops/recurrent.h"

#include <algorithm>
#include <memory>

#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"
#include "backends/onednn/recurrent_gates.h"
#include "runtime/base/memory.h"

namespace ortolan::onednn {
namespace {

// Where the packed weights lie in one buffer. Each gate is padded to whole
// panels, and the directions follow one another as further columns.
struct WeightLayout {
  WeightLayout(const RecurrentOp& op, int64_t input_size, int64_t hidden)
      : input_size(input_size),
        hidden(hidden),
        padded(RoundUp(hidden, PanelWidth())),
        gates(op.gates()),
        columns(op.directions() * gates * padded) {}

  int64_t recurrence() const { return columns * input_size; }
  int64_t input_bias() const { return recurrence() + columns * hidden; }
  int64_t hidden_bias() const { return input_bias() + columns; }
  int64_t size() const { return hidden_bias() + columns; }

  // `bias` may be null.
  void Pack(const float* weights, const float* recurrent, const float* bias,
            float* packed) const {
    std::fill_n(packed + input_bias(), 2 * columns, 0);
    for (int64_t gate = 0; gate * padded < columns; ++gate) {
      PackPanels({weights + gate * hidden * input_size, 1, input_size},
                 input_size, hidden, packed + gate * padded * input_size);
      PackPanels({recurrent + gate * hidden * hidden, 1, hidden}, hidden,
                 hidden, packed + recurrence() + gate * padded * hidden);
      if (bias == nullptr) continue;
      const float* from = bias + (gate + gate / gates * gates) * hidden;
      std::copy_n(from, hidden, packed + input_bias() + gate * padded);
      std::copy_n(from + gates * hidden, hidden,
                  packed + hidden_bias() + gate * padded);
    }
  }

  int64_t input_size;
  int64_t hidden;
  int64_t padded;
  int64_t gates;
  int64_t columns;
};

class RecurrentStep {
 public:
  // `packed` is null if the weights are not constant.
  RecurrentStep(const RecurrentOp& op, const float* packed,
                const PrepareContext& context)
      : op_(op),
        g_(op.Geometry(context)),
        layout_(op, g_.input_size, g_.hidden),
        packed_(packed),
        state_size_(g_.directions * g_.batch * layout_.padded) {
    // Samples are independent, but only whole tiles of them are worth a thread.
    // Sharing out the units instead costs a barrier per step.
    constexpr int64_t kLeastProductsPerBarrier = 1 << 15;
    const int64_t parts =
        std::max<int64_t>(context.threads() / g_.directions, 1);
    const int64_t step_cost =
        SaturatingMul(g_.batch, layout_.gates * g_.hidden * g_.hidden);
    if (g_.batch >= parts * TileRows()) {
      sample_parts_ = parts;
    } else {
      unit_parts_ =
          std::clamp<int64_t>(std::min(step_cost / kLeastProductsPerBarrier,
                                       layout_.padded / PanelWidth()),
                              1, parts);
    }
    // Less than this stays in the second-level cache anyway.
    constexpr int64_t kLeastSweptWeights = 96 << 10;
    sweeps_ = g_.batch == 1 && g_.steps > 2 && !two_products() &&
              step_cost / unit_parts_ >= kLeastSweptWeights;
  }

  size_t scratch_bytes() const {
    const int64_t floats = (g_.steps + 2) * g_.batch * layout_.columns +
                           3 * state_size_ +
                           (packed_ == nullptr ? layout_.size() : 0);
    return SaturatingMul(floats, sizeof(float));
  }

  double flops() const {
    return 2.0 * g_.steps * g_.batch * g_.directions * layout_.gates *
           g_.hidden * (g_.input_size + g_.hidden);
  }

  absl::Status operator()(RunContext& context) const {
    ABSL_RETURN_IF_ERROR(RecurrentOp::CheckLengths(context, g_.steps));
    const Buffers buffers = Begin(context);
    Project(buffers, context);
    const int64_t phases = two_products() ? 2 : 1;
    // Threads meet after every phase if they share samples, and otherwise only
    // to see whether the run was cancelled.
    const int64_t stride = unit_parts_ > 1 ? 1 : 256;
    for (int64_t first = 0; first < g_.steps * phases; first += stride) {
      ABSL_RETURN_IF_ERROR(context.CheckCancelled());
      context.ParallelFor(
          g_.directions * sample_parts_ * unit_parts_,
          [&](int64_t task, int /*thread*/) {
            const IndexRange panels = SplitEvenly(
                layout_.padded / PanelWidth(), unit_parts_, task % unit_parts_);
            const Share share = {
                task / unit_parts_ / sample_parts_,
                SplitEvenly(g_.batch, sample_parts_,
                            task / unit_parts_ % sample_parts_),
                {panels.begin * PanelWidth(), panels.end * PanelWidth()}};
            for (int64_t i = first;
                 i < std::min(first + stride, g_.steps * phases); ++i) {
              if (sweeps_) {
                Sweep(buffers, share, i, context);
                continue;
              }
              const GateStep kind = !two_products() ? OnlyStep()
                                    : i % 2 == 0    ? GateStep::kGruReset
                                                    : GateStep::kGruUpdate;
              MultiplyState(buffers, share, i / phases, kind);
              Advance(buffers, share, i / phases, kind, context);
            }
          });
    }
    WriteState(buffers.hidden[g_.steps % 2], RecurrentOp::kFinalHidden,
               context);
    WriteState(buffers.cell, RecurrentOp::kFinalCell, context);
    return absl::OkStatus();
  }

 private:
  // States are [direction, sample, padded]. Gates have a row per token or
  // sample.
  struct Buffers {
    float* hidden[2];
    float* cell;
    float* from_hidden;
    // What a sweep has already summed for the next step.
    float* ahead;
    float* from_input;
    const float* weights;
  };

  // One task's part of a step.
  struct Share {
    int64_t direction;
    IndexRange samples;
    IndexRange units;
  };

  bool two_products() const {
    return op_.kind == CellKind::kGru && !op_.linear_before_reset;
  }

  GateStep OnlyStep() const {
    return op_.kind == CellKind::kLstm  ? GateStep::kLstm
           : op_.kind == CellKind::kGru ? GateStep::kLinearGru
                                        : GateStep::kSimple;
  }

  Buffers Begin(const RunContext& context) const {
    float* scratch = context.scratch<float>();
    float* from_hidden = scratch + 3 * state_size_;
    float* ahead = from_hidden + g_.batch * layout_.columns;
    float* from_input = ahead + g_.batch * layout_.columns;
    Buffers buffers = {{scratch, scratch + state_size_},
                       scratch + 2 * state_size_,
                       from_hidden,
                       ahead,
                       from_input,
                       packed_};
    if (packed_ == nullptr) {
      float* packed = from_input + g_.steps * g_.batch * layout_.columns;
      layout_.Pack(context.input(RecurrentOp::kWeights).data<float>(),
                   context.input(RecurrentOp::kRecurrence).data<float>(),
                   context.has_input(RecurrentOp::kBias)
                       ? context.input(RecurrentOp::kBias).data<float>()
                       : nullptr,
                   packed);
      buffers.weights = packed;
    }
    std::fill_n(scratch, 3 * state_size_, 0);
    ReadState(RecurrentOp::kInitialHidden, context, buffers.hidden[0]);
    ReadState(RecurrentOp::kInitialCell, context, buffers.cell);
    return buffers;
  }

  void ReadState(int input, const RunContext& context, float* state) const {
    for (int64_t row = 0;
         row < g_.directions * g_.batch && context.has_input(input); ++row) {
      if (RecurrentOp::Length(context, row % g_.batch, g_.steps) == 0) continue;
      std::copy_n(context.input(input).data<float>() +
                      g_.StateRow(row / g_.batch, row % g_.batch) * g_.hidden,
                  g_.hidden, state + row * layout_.padded);
    }
  }

  void WriteState(const float* state, int output,
                  const RunContext& context) const {
    for (int64_t row = 0;
         row < g_.directions * g_.batch && context.has_output(output); ++row) {
      std::copy_n(state + row * layout_.padded, g_.hidden,
                  context.output(output).mutable_data<float>() +
                      g_.StateRow(row / g_.batch, row % g_.batch) * g_.hidden);
    }
  }

  void Project(const Buffers& buffers, const RunContext& context) const {
    const Product product = {
        .a = context.input(RecurrentOp::kX).data<float>(),
        .a_stride = g_.input_size,
        .rows = g_.steps * g_.batch,
        .b = {buffers.weights, g_.input_size, layout_.columns},
        .c = buffers.from_input,
        .c_stride = layout_.columns,
        .bias = buffers.weights + layout_.input_bias()};
    context.ParallelRanges(layout_.columns / PanelWidth(),
                           product.rows * g_.input_size * PanelWidth() / 4,
                           [&](IndexRange panels, int /*thread*/) {
                             MultiplyBlock(product, {0, product.rows},
                                           {panels.begin * PanelWidth(),
                                            panels.end * PanelWidth()});
                           });
  }

  void MultiplyState(const Buffers& buffers, const Share& share, int64_t step,
                     GateStep kind) const {
    const float* state =
        kind == GateStep::kGruUpdate ? buffers.cell : buffers.hidden[step % 2];
    const Product product = {
        .a = state + share.direction * g_.batch * layout_.padded,
        .a_stride = layout_.padded,
        .rows = g_.batch,
        .b = {buffers.weights + layout_.recurrence(), g_.hidden,
              layout_.columns},
        .c = buffers.from_hidden,
        .c_stride = layout_.columns,
        .bias = buffers.weights + layout_.hidden_bias()};
    const IndexRange gates = {kind == GateStep::kGruUpdate ? 2 : 0,
                              kind == GateStep::kGruReset ? 2 : layout_.gates};
    // Going to and fro starts each step on the weights that are still in cache.
    constexpr int64_t kPiece = 128;
    const int64_t pieces = CeilDiv(share.units.size(), kPiece);
    const int64_t count = gates.size() * pieces;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = step % 2 == 0 ? i : count - 1 - i;
      const int64_t gate =
          (share.direction * layout_.gates + gates.begin + index / pieces) *
          layout_.padded;
      const int64_t first = share.units.begin + index % pieces * kPiece;
      MultiplyBlock(
          product, share.samples,
          {gate + first, gate + std::min(first + kPiece, share.units.end)});
    }
  }

  // A step of one sample, which would spend its time fetching weights. It
  // finishes a panel of units at a time, upwards in one step and downwards in
  // the next. The weights from the units already finished then serve the next
  // step as well, so that each is fetched once for two steps.
  void Sweep(const Buffers& buffers, const Share& share, int64_t step,
             const RunContext& context) const {
    const int64_t width = PanelWidth();
    const int64_t begin = share.units.begin;
    const int64_t end = std::min(share.units.end, g_.hidden);
    const int64_t state = share.direction * layout_.padded;
    const bool upwards = step % 2 == 0;
    for (int64_t done = 0; done < share.units.size(); done += width) {
      const int64_t first =
          upwards ? begin + done : share.units.end - done - width;
      const int64_t last = std::min(first + width, end);
      const int64_t column = layout_.gates * state + first;
      const float* bias = buffers.weights + layout_.hidden_bias() + column;
      MultiplyTwoSteps(
          {.gates = layout_.gates,
           .weights =
               buffers.weights + layout_.recurrence() + column * g_.hidden,
           .weights_stride = layout_.padded * g_.hidden,
           .gate_stride = layout_.padded,
           .state = buffers.hidden[step % 2] + state,
           .next_state = buffers.hidden[1 - step % 2] + state,
           .shared = upwards ? IndexRange{begin, first} : IndexRange{last, end},
           .alone = {{0, begin},
                     {first, step == 0 ? end : last},
                     {end, g_.hidden}},
           .start = step == 0 ? bias : buffers.ahead + column,
           .sums = buffers.from_hidden + column,
           .next_start = bias,
           .next_sums = buffers.ahead + column});
      Advance(buffers, {share.direction, share.samples, {first, first + width}},
              step, OnlyStep(), context);
    }
  }

  void Advance(const Buffers& buffers, const Share& share, int64_t step,
               GateStep kind, const RunContext& context) const {
    const int64_t column =
        share.direction * layout_.gates * layout_.padded + share.units.begin;
    const int64_t real_units =
        std::min(share.units.end, g_.hidden) - share.units.begin;
    const float* peepholes =
        context.has_input(RecurrentOp::kPeepholes)
            ? context.input(RecurrentOp::kPeepholes).data<float>() +
                  share.direction * 3 * g_.hidden + share.units.begin
            : nullptr;
    for (int64_t sample = share.samples.begin; sample < share.samples.end;
         ++sample) {
      const int64_t length = RecurrentOp::Length(context, sample, g_.steps);
      const bool running = step < length;
      const int64_t time = running && op_.RunsBackward(share.direction)
                               ? length - 1 - step
                               : step;
      const int64_t state =
          (share.direction * g_.batch + sample) * layout_.padded +
          share.units.begin;
      const GateRow row = {
          .units = real_units,
          .from_input = buffers.from_input +
                        g_.InputRow(time, sample) * layout_.columns + column,
          .from_hidden =
              buffers.from_hidden + sample * layout_.columns + column,
          .gate_stride = layout_.padded,
          .previous = buffers.hidden[step % 2] + state,
          .hidden = buffers.hidden[1 - step % 2] + state,
          .cell = buffers.cell + state,
          .peepholes = peepholes,
          .peephole_stride = g_.hidden};
      if (running) {
        RunGates(op_, share.direction, kind, row);
      } else {
        std::copy_n(row.previous, row.units, row.hidden);
      }
      if (kind == GateStep::kGruReset || !context.has_output(RecurrentOp::kY))
        continue;
      float* y = context.output(RecurrentOp::kY).mutable_data<float>() +
                 g_.OutputRow(time, share.direction, sample) * g_.hidden +
                 share.units.begin;
      running ? std::copy_n(row.hidden, real_units, y)
              : std::fill_n(y, real_units, 0);
    }
  }

  const RecurrentOp& op_;
  RecurrentGeometry g_;
  WeightLayout layout_;
  const float* packed_;
  int64_t state_size_;
  int64_t sample_parts_ = 1;
  int64_t unit_parts_ = 1;
  bool sweeps_ = false;
};

// Null unless the weights and the bias are constants whose shapes agree.
absl::StatusOr<std::shared_ptr<void>> PackConstants(
    const RecurrentOp& op, const KernelRequest& request) {
  const Tensor* weights = request.constant(RecurrentOp::kWeights);
  const Tensor* recurrence = request.constant(RecurrentOp::kRecurrence);
  const Tensor* bias = request.constant(RecurrentOp::kBias);
  if (weights == nullptr || recurrence == nullptr || weights->rank() != 3 ||
      recurrence->rank() != 3 || weights->size() == 0)
    return nullptr;
  const int64_t hidden = recurrence->dim(2);
  const int64_t rows = op.gates() * hidden;
  if (weights->shape() != Shape{op.directions(), rows, weights->dim(2)} ||
      recurrence->shape() != Shape{op.directions(), rows, hidden})
    return nullptr;
  if (request.has_input(RecurrentOp::kBias) &&
      (bias == nullptr || bias->size() != 2 * op.directions() * rows))
    return nullptr;
  const WeightLayout layout(op, weights->dim(2), hidden);
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<void> packed,
                        AllocateBytes(layout.size() * sizeof(float)));
  layout.Pack(weights->data<float>(), recurrence->data<float>(),
              bias != nullptr ? bias->data<float>() : nullptr,
              static_cast<float*>(packed.get()));
  return packed;
}

absl::StatusOr<Kernel> CreateRecurrent(const RecurrentOp& op,
                                       const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(RecurrentOp::kX, DataType::kFloat));
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> packed,
                        PackConstants(op, request));
  return Kernel{.prepare =
                    [&op, packed](const PrepareContext& context) {
                      const RecurrentStep step(
                          op, static_cast<const float*>(packed.get()), context);
                      return Step{.run = step,
                                  .scratch_bytes = step.scratch_bytes(),
                                  .flops = step.flops()};
                    },
                .absorbed_inputs = packed != nullptr
                                       ? InputMask(RecurrentOp::kWeights,
                                                   RecurrentOp::kRecurrence,
                                                   RecurrentOp::kBias)
                                       : 0};
}

}  // namespace

void AddRecurrentKernels(KernelTable& table) { table.Add(CreateRecurrent); }

}  // namespace ortolan::onednn
