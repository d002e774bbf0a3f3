#include "backends/onednn/channels_last.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "backends/onednn/lower/passes.h"
#include "backends/onednn/planar_conv.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reduction.h"
#include "runtime/passes/fold_into_conv.h"
#include "runtime/passes/match.h"
#include "runtime/passes/shape_facts.h"

namespace ortolan::onednn {
namespace {

constexpr int kMostRank = 5;

ValueId Emit(Graph& graph, const Node& node, OpPtr op,
             std::vector<ValueId> inputs) {
  return graph.Emit(node.name, node.op_type, std::move(op), std::move(inputs),
                    DataType::kFloat);
}

ValueId ChannelsLastInput(Graph& graph, const Node& node, int rank) {
  return graph.Emit(node.name, "Transpose",
                    MakeOp(TransposeOp(ToChannelsLast(rank))), {node.input(0)},
                    DataType::kFloat);
}

void ReplaceByChannelsLast(Graph& graph, Node* node, int rank, ValueId result) {
  graph.Rewrite(node, "Transpose", MakeOp(TransposeOp(ToChannelsFirst(rank))),
                {result});
}

const Tensor* UsableWeights(const Graph& graph, const Node& node) {
  const Tensor* weights = graph.constant(node.input(1));
  return weights != nullptr && weights->rank() >= 3 &&
                 weights->rank() <= kMostRank && weights->size() > 0
             ? weights
             : nullptr;
}

void LowerConv(Graph& graph, Node* node) {
  const Tensor* weights = UsableWeights(graph, *node);
  if (weights == nullptr) return;
  const int rank = weights->rank();
  ChannelsLastConvOp op;
  op.conv = *node->As<ConvOp>();
  ReplaceByChannelsLast(graph, node, rank,
                        Emit(graph, *node, MakeOp(std::move(op)),
                             {ChannelsLastInput(graph, *node, rank),
                              node->input(1), node->input(2)}));
}

// The filters [phases..., M][C][taps...] of a convolution that gives, at each
// position, all the outputs that the transposed one has between two strides.
absl::StatusOr<Tensor> BlockFilters(const Tensor& weights, const Shape& strides,
                                    const Shape& taps) {
  Shape shape = {NumElements(strides) * weights.dim(1), weights.dim(0)};
  shape.insert(shape.end(), taps.begin(), taps.end());
  ABSL_ASSIGN_OR_RETURN(Tensor filters,
                        Tensor::Allocate(DataType::kFloat, shape));
  const Shape source_strides = ContiguousStrides(weights.shape());
  float* to = filters.mutable_data<float>();
  Shape phase(strides.size());
  do {
    std::vector<int64_t> offsets;
    Shape tap(taps.size());
    do {
      int64_t& offset = offsets.emplace_back();
      for (size_t i = 0; i < taps.size(); ++i)
        offset += (phase[i] + (taps[i] - 1 - tap[i]) * strides[i]) *
                  source_strides[i + 2];
    } while (NextIndex(taps, tap));
    for (int64_t filter = 0; filter < weights.dim(1); ++filter) {
      for (int64_t channel = 0; channel < weights.dim(0); ++channel) {
        for (int64_t offset : offsets)
          *to++ = weights.data<float>()[channel * source_strides[0] +
                                        filter * source_strides[1] + offset];
      }
    }
  } while (NextIndex(strides, phase));
  return filters;
}

absl::Status LowerConvTranspose(Graph& graph, Node* node) {
  const Tensor* weights = UsableWeights(graph, *node);
  UnfoldBlocksOp unfold;
  unfold.transposed = *node->As<ConvTransposeOp>();
  Window& window = unfold.transposed.window;
  if (weights == nullptr || weights->rank() > 4 ||
      unfold.transposed.group != 1 ||
      std::ranges::any_of(window.dilations,
                          [](int64_t dilation) { return dilation != 1; }))
    return absl::OkStatus();
  const int rank = weights->rank();
  const int64_t channels = weights->dim(1);
  const Tensor* bias = graph.constant(node->input(2));
  if (window.strides.empty()) window.strides.assign(rank - 2, 1);
  if (std::ssize(window.strides) != rank - 2 ||
      (node->input(2) != kNoValue &&
       (bias == nullptr || bias->shape() != Shape{channels})))
    return absl::OkStatus();

  ChannelsLastConvOp op;
  Shape& taps = op.conv.window.kernel;
  for (int i = 0; i < rank - 2; ++i) {
    if (window.strides[i] <= 0 || weights->dim(i + 2) % window.strides[i] != 0)
      return absl::OkStatus();
    taps.push_back(weights->dim(i + 2) / window.strides[i]);
  }
  for (int i = 0; i < 2 * (rank - 2); ++i)
    op.conv.window.pads.push_back(taps[i % taps.size()] - 1);
  unfold.weights_shape = weights->shape();
  ABSL_ASSIGN_OR_RETURN(Tensor filters,
                        BlockFilters(*weights, window.strides, taps));
  std::vector<float> biases(filters.dim(0));
  for (size_t i = 0; bias != nullptr && i < biases.size(); ++i)
    biases[i] = bias->data<float>()[i % channels];
  const ValueId block_bias = graph.AddConstant(Tensor::Vector<float>(biases));
  const ValueId blocks =
      Emit(graph, *node, MakeOp(std::move(op)),
           {ChannelsLastInput(graph, *node, rank),
            graph.AddConstant(std::move(filters)), block_bias});
  ReplaceByChannelsLast(
      graph, node, rank,
      Emit(graph, *node, MakeOp(std::move(unfold)), {blocks, block_bias}));
  return absl::OkStatus();
}

void LowerPool(Graph& graph, Node* node, std::optional<int> known_rank) {
  ChannelsLastPoolOp op;
  op.pool = *node->As<PoolOp>();
  const int rank = op.pool.global
                       ? known_rank.value_or(0)
                       : static_cast<int>(op.pool.window.kernel.size()) + 2;
  if (op.pool.kind == PoolKind::kLp || node->output(1) != kNoValue ||
      rank < 3 || rank > kMostRank)
    return;
  if (!op.pool.global)
    return ReplaceByChannelsLast(graph, node, rank,
                                 Emit(graph, *node, MakeOp(std::move(op)),
                                      {ChannelsLastInput(graph, *node, rank)}));
  // A reduction suits either layout.
  if (node->outputs.size() > 1) return;
  Shape axes(rank - 2);
  std::iota(axes.begin(), axes.end(), 2);
  graph.Rewrite(
      node, node->op_type,
      MakeOp(ReduceOp(op.pool.kind == PoolKind::kMax ? ReduceKind::kMax
                                                     : ReduceKind::kMean)),
      {node->input(0), graph.AddConstant(Tensor::Vector<int64_t>(axes))});
}

// Plain arithmetic suits either layout too, and fuses.
void LowerBatchNorm(Graph& graph, Node* node, std::optional<int> rank) {
  const std::optional<ChannelAffine> affine = AffineOfBatchNorm(graph, *node);
  if (!affine || rank.value_or(0) < 2 || node->outputs.size() > 1) return;
  Shape shape(*rank - 1, 1);
  shape[0] = std::ssize(affine->scale);
  const ValueId scaled =
      Emit(graph, *node, MakeOp(BinaryOp(BinaryKind::kMul)),
           {node->input(0),
            graph.AddConstant(Tensor::Of<float>(shape, affine->scale))});
  graph.Rewrite(
      node, node->op_type, MakeOp(BinaryOp(BinaryKind::kAdd)),
      {scaled, graph.AddConstant(Tensor::Of<float>(shape, affine->shift))});
}

// Whether moving its input and output would be much of a convolution's work.
bool SuitsPlanes(const ConvOp& conv, const Tensor& weights) {
  constexpr int64_t kMostTermsPerElement = 128;
  constexpr int64_t kMostStride = 2;
  constexpr int64_t kMostDilation = 16;
  // Each row of outputs costs this much more than its width.
  constexpr int64_t kMostExtraColumns = 8;
  const int64_t dilation =
      conv.window.dilations.empty() ? 1 : conv.window.dilations.back();
  if (weights.rank() == 4 &&
      SaturatingMul(weights.dim(3) - 1, dilation) > kMostExtraColumns)
    return false;
  const auto within = [](const Shape& values, int64_t limit) {
    return std::ranges::all_of(values,
                               [=](int64_t value) { return value <= limit; });
  };
  return weights.rank() <= 4 && within(conv.window.strides, kMostStride) &&
         within(conv.window.dilations, kMostDilation) &&
         weights.size() / kMostTermsPerElement <
             SaturatingAdd(weights.dim(0),
                           SaturatingMul(weights.dim(1), conv.group));
}

}  // namespace

void RestoreLoneConvs(Graph& graph) {
  const auto permutes = [](const Node* node, const Shape& order) {
    return node != nullptr && node->As<TransposeOp>() != nullptr &&
           node->As<TransposeOp>()->permutation == order;
  };
  for (Node* node : graph.nodes()) {
    const auto* op = node->As<ChannelsLastConvOp>();
    if (op == nullptr) continue;
    const Tensor& weights = *graph.constant(node->input(1));
    const Node* before = graph.producer(IfPrivate(graph, node->input(0)));
    Node* after = graph.sole_consumer(node->output());
    if (!permutes(before, ToChannelsLast(weights.rank())) ||
        !permutes(after, ToChannelsFirst(weights.rank())) ||
        !SuitsPlanes(op->conv, weights))
      continue;
    PlanarConvOp planar;
    planar.conv = op->conv;
    after->name = node->name;
    graph.Rewrite(after, node->op_type, MakeOp(std::move(planar)),
                  {before->input(0), node->input(1), node->input(2)});
  }
}

absl::Status LowerToChannelsLast(Graph& graph) {
  ShapeFacts facts(graph);
  for (Node* node : graph.nodes()) {
    if (node->op == nullptr || !IsFloat(graph, node->output())) continue;
    if (node->As<ConvOp>() != nullptr) {
      LowerConv(graph, node);
    } else if (node->As<ConvTransposeOp>() != nullptr) {
      ABSL_RETURN_IF_ERROR(LowerConvTranspose(graph, node));
    } else if (node->As<PoolOp>() != nullptr) {
      LowerPool(graph, node, facts.Of(node->input(0)).rank());
    } else {
      LowerBatchNorm(graph, node, facts.Of(node->input(0)).rank());
    }
  }
  return absl::OkStatus();
}

}  // namespace ortolan::onednn
