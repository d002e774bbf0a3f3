#include "runtime/passes/fold_into_conv.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalization.h"
#include "runtime/passes/match.h"

namespace ortolan {
namespace {

// What `node` does to the channels of `x`, which has this rank.
std::optional<ChannelAffine> AffineOf(const Graph& graph, const Node& node,
                                      ValueId x, int rank, int64_t channels) {
  if (node.As<BatchNormOp>() != nullptr)
    return node.input(0) == x ? AffineOfBatchNorm(graph, node) : std::nullopt;
  const bool scales = Is(&node, BinaryKind::kMul);
  const Tensor* operand = scales || Is(&node, BinaryKind::kAdd)
                              ? graph.constant(OtherOperand(node, x))
                              : nullptr;
  Shape per_channel(rank, 1);
  per_channel[1] = channels;
  if (operand == nullptr || !BroadcastsTo(operand->shape(), per_channel))
    return std::nullopt;
  ChannelAffine affine{std::vector<float>(channels, 1),
                       std::vector<float>(channels, 0)};
  for (int64_t i = 0; i < channels; ++i)
    (scales ? affine.scale : affine.shift)[i] =
        operand->data<float>()[i % operand->size()];
  return affine;
}

// Output channels lie along `axis` of the weights.
absl::StatusOr<Tensor> ScaleWeights(const Tensor& weights, bool in_place,
                                    int axis, const std::vector<float>& scale) {
  if (absl::c_all_of(scale, [](float factor) { return factor == 1; }))
    return weights;
  ABSL_ASSIGN_OR_RETURN(
      Tensor scaled,
      in_place ? weights : Tensor::Allocate(DataType::kFloat, weights.shape()));
  const int64_t run = NumElements(ShapeView(weights.shape()).subspan(axis + 1));
  for (int64_t start = 0; start < weights.size(); start += run) {
    const float factor = scale[start / run % scale.size()];
    float* to = scaled.mutable_data<float>() + start;
    const float* from = in_place ? to : weights.data<float>() + start;
    for (int64_t i = 0; i < run; ++i) to[i] = from[i] * factor;
  }
  return scaled;
}

absl::Status FoldFollowers(Graph& graph, Node* conv, int channel_axis) {
  const Tensor* weights = graph.constant(conv->input(1));
  const Tensor* bias = graph.constant(conv->input(2));
  if (weights == nullptr || weights->rank() < 3 || weights->size() == 0)
    return absl::OkStatus();
  const int64_t channels = weights->dim(channel_axis);
  if (conv->input(2) != kNoValue &&
      (bias == nullptr || bias->shape() != Shape{channels}))
    return absl::OkStatus();

  ChannelAffine total{std::vector<float>(channels, 1),
                      std::vector<float>(channels, 0)};
  if (bias != nullptr) absl::c_copy(bias->span<float>(), total.shift.begin());
  ValueId last = conv->output();
  while (const Node* next = graph.sole_consumer(last)) {
    const std::optional<ChannelAffine> affine =
        AffineOf(graph, *next, last, weights->rank(), channels);
    if (!affine || std::ssize(affine->scale) != channels ||
        !absl::c_all_of(affine->scale,
                        [](float factor) { return std::isfinite(factor); }))
      break;
    for (int64_t i = 0; i < channels; ++i) {
      total.scale[i] *= affine->scale[i];
      total.shift[i] = total.shift[i] * affine->scale[i] + affine->shift[i];
    }
    last = next->output();
  }
  if (last == conv->output()) return absl::OkStatus();

  const bool unshared = graph.sole_consumer(conv->input(1)) != nullptr &&
                        weights->owner().use_count() == 1;
  ABSL_ASSIGN_OR_RETURN(Tensor scaled, ScaleWeights(*weights, unshared,
                                                    channel_axis, total.scale));
  graph.SetInput(conv, 1, graph.AddConstant(std::move(scaled)));
  graph.SetInput(conv, 2,
                 graph.AddConstant(Tensor::Vector<float>(total.shift)));
  graph.ReplaceUses(last, conv->output());
  return absl::OkStatus();
}

void FoldPadding(Graph& graph, Node* conv) {
  const Node* pad = ProducerOf<PadOp>(graph, conv->input(0));
  if (pad == nullptr || pad->As<PadOp>()->mode != PadMode::kConstant ||
      pad->input(3) != kNoValue)
    return;
  const Tensor* amounts = graph.constant(pad->input(1));
  const Tensor* weights = graph.constant(conv->input(1));
  if (amounts == nullptr || weights == nullptr || weights->rank() < 3 ||
      amounts->type() != DataType::kInt64 ||
      amounts->size() != 2 * weights->rank())
    return;
  if (pad->input(2) != kNoValue && !IsScalar(graph, pad->input(2), 0)) return;

  ConvOp op = *conv->As<ConvOp>();
  const int rank = weights->rank();
  Shape& pads = op.window.pads;
  if (op.window.auto_pad != AutoPad::kNotSet &&
      op.window.auto_pad != AutoPad::kValid)
    return;
  if (std::exchange(op.window.auto_pad, AutoPad::kNotSet) == AutoPad::kValid ||
      pads.empty())
    pads.assign(2 * (rank - 2), 0);
  if (std::ssize(pads) != 2 * (rank - 2)) return;
  int64_t* next = pads.data();
  for (int i = 0; i < 2 * rank; ++i) {
    const int64_t amount = amounts->data<int64_t>()[i];
    if (i % rank < 2 ? amount != 0 : amount < 0 || *next < 0) return;
    if (i % rank < 2) continue;
    *next = SaturatingAdd(*next, amount);
    ++next;
  }
  graph.Rewrite(conv, conv->op_type, MakeOp(std::move(op)),
                {pad->input(0), conv->input(1), conv->input(2)});
}

}  // namespace

std::optional<ChannelAffine> AffineOfBatchNorm(const Graph& graph,
                                               const Node& node) {
  const auto* op = node.As<BatchNormOp>();
  if (op == nullptr || op->training || !op->spatial ||
      !IsFloat(graph, node.input(0)))
    return std::nullopt;
  if (absl::c_count(node.outputs, kNoValue) + 1 != std::ssize(node.outputs))
    return std::nullopt;
  const Tensor* scale = graph.constant(node.input(1));
  for (int i = 1; i <= 4; ++i) {
    const Tensor* parameter = graph.constant(node.input(i));
    if (parameter == nullptr || parameter->type() != DataType::kFloat ||
        parameter->shape() != Shape{scale->size()})
      return std::nullopt;
  }
  ChannelAffine affine;
  for (int64_t channel = 0; channel < scale->size(); ++channel) {
    const auto parameter = [&](int i) -> double {
      return graph.constant(node.input(i))->data<float>()[channel];
    };
    const double factor = parameter(1) / std::sqrt(parameter(4) + op->epsilon);
    affine.scale.push_back(static_cast<float>(factor));
    affine.shift.push_back(
        static_cast<float>(parameter(2) - parameter(3) * factor));
  }
  return affine;
}

absl::Status FoldIntoConv(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->op == nullptr || !IsFloat(graph, node->output())) continue;
    if (node->As<ConvOp>() != nullptr) {
      FoldPadding(graph, node);
      ABSL_RETURN_IF_ERROR(FoldFollowers(graph, node, 0));
    } else if (const auto* transposed = node->As<ConvTransposeOp>();
               transposed != nullptr && transposed->group == 1) {
      ABSL_RETURN_IF_ERROR(FoldFollowers(graph, node, 1));
    }
  }
  return absl::OkStatus();
}

}  // namespace ortolan
