#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "backends/onednn/channel_moments.h"
#include "backends/onednn/channels_last.h"
#include "backends/onednn/channels_last_reshape.h"
#include "backends/onednn/lower/passes.h"
#include "backends/onednn/quantized/fused_ops.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reduction.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/shape.h"
#include "runtime/passes/match.h"
#include "runtime/passes/shape_facts.h"
#include "runtime/tensor/convert.h"

namespace ortolan::onednn {
namespace {

// A node as it would be if its data were channels-last.
struct Moved {
  OpPtr op;
  std::vector<ValueId> inputs;
  // The leading inputs that carry data. The others are parameters.
  size_t data_inputs = 1;
  // What gives the original result, or empty for ToChannelsFirst.
  std::optional<Shape> result_permutation;
};

class Sinker {
 public:
  Sinker(Graph& graph, ShapeFacts& facts) : graph_(graph), facts_(facts) {}

  void Visit(Node* node) {
    if (const auto* transpose = node->As<TransposeOp>()) {
      if (!transpose->permutation.empty())
        graph_.ReplaceUses(
            node->output(),
            Transpose(node->input(0), transpose->permutation, node));
      return;
    }
    if (node->As<ShapeOp>() != nullptr) return BypassForShape(node);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Shape* permutation = PermutationOf(node->inputs[i]);
      if (permutation == nullptr || permutation->size() < 3 ||
          *permutation != ToChannelsFirst(permutation->size()))
        continue;
      rank_ = static_cast<int>(permutation->size());
      if (i == 0 && (SplitNormalization(node) || PassReshape(node))) return;
      std::optional<Moved> moved = Move(*node);
      if (moved && i < moved->data_inputs) Apply(node, *std::move(moved));
      return;
    }
  }

 private:
  const Shape* PermutationOf(ValueId id) const {
    const Node* node = ProducerOf<TransposeOp>(graph_, id);
    return node != nullptr && !node->As<TransposeOp>()->permutation.empty()
               ? &node->As<TransposeOp>()->permutation
               : nullptr;
  }

  // Merges with a Transpose before it, and with an equal one elsewhere.
  // `origin` names the result, and may be this very Transpose.
  ValueId Transpose(ValueId id, Shape permutation, const Node* origin) {
    const bool exists =
        origin->As<TransposeOp>() != nullptr && origin->input(0) == id;
    const ValueId given = id;
    if (const Shape* inner = PermutationOf(id);
        inner != nullptr && inner->size() == permutation.size()) {
      permutation = Permute(*inner, permutation);
      id = graph_.producer(id)->input(0);
    }
    if (absl::c_is_sorted(permutation) &&
        (id != given || facts_.Of(id).rank() == std::ssize(permutation)))
      return id;
    ValueId& made =
        transposes_.try_emplace({id, permutation}, kNoValue).first->second;
    if (ProducerOf<TransposeOp>(graph_, made) == nullptr) {
      made = exists && id == given
                 ? origin->output()
                 : graph_.Emit(origin->name, "Transpose",
                               MakeOp(TransposeOp(permutation)), {id},
                               graph_.value(id).type);
    }
    return made;
  }

  void BypassForShape(Node* node) {
    const Shape* permutation = PermutationOf(node->input(0));
    if (permutation == nullptr) return;
    const IndexRange axes = node->As<ShapeOp>()->Axes(permutation->size());
    const ValueId picks =
        Ints(ShapeView(*permutation).subspan(axes.begin, axes.size()));
    const ValueId sizes = graph_.Emit(
        node->name, "Shape", MakeOp(ShapeOp()),
        {graph_.producer(node->input(0))->input(0)}, DataType::kInt64);
    graph_.Rewrite(node, "Gather", MakeOp(GatherOp(0)), {sizes, picks});
  }

  ValueId Ints(ShapeView values) {
    return graph_.AddConstant(Tensor::Vector<int64_t>(values));
  }

  // Where these axes lie once the channels are last.
  std::optional<Shape> MoveAxes(ShapeView axes) const {
    const absl::StatusOr<Shape> normalized = NormalizeAxes(axes, rank_);
    if (!normalized.ok()) return std::nullopt;
    return Permute(ToChannelsFirst(rank_), *normalized);
  }

  // The same for an input that lists axes. If it is omitted, it lists the first
  // `count`.
  std::optional<Shape> MoveAxes(ValueId id, int64_t count) const {
    Shape axes(std::clamp<int64_t>(count, 0, kMaxRank));
    std::iota(axes.begin(), axes.end(), 0);
    if (id == kNoValue) return axes.empty() ? std::nullopt : MoveAxes(axes);
    const Tensor* tensor = graph_.constant(id);
    if (tensor == nullptr || tensor->rank() != 1 || tensor->size() == 0 ||
        tensor->size() > rank_)
      return std::nullopt;
    return MoveAxes(ReadAs<int64_t>(*tensor));
  }

  template <typename OpType>
  bool MoveAxisAttribute(const Node& node, Moved& moved) const {
    OpType op = *node.As<OpType>();
    const std::optional<Shape> axes = MoveAxes({op.axis});
    if (!axes) return false;
    op.axis = axes->front();
    moved.op = MakeOp(std::move(op));
    return true;
  }

  bool MoveAxesInput(size_t index, int64_t default_count, Moved& moved) {
    moved.inputs.resize(std::max(moved.inputs.size(), index + 1), kNoValue);
    const std::optional<Shape> axes =
        MoveAxes(moved.inputs[index], default_count);
    if (axes) moved.inputs[index] = Ints(*axes);
    return axes.has_value();
  }

  bool MoveReduction(const Node& node, Moved& moved) {
    const std::optional<Shape> axes = MoveAxes(node.input(1), 0);
    if (!axes) return false;
    moved.inputs[1] = Ints(*axes);
    if (node.As<ReduceOp>()->keep_dims) return true;
    Shape& permutation = moved.result_permutation.emplace();
    for (int64_t axis : ToChannelsFirst(rank_)) {
      if (!absl::c_linear_search(*axes, axis))
        permutation.push_back(axis - absl::c_count_if(*axes, [&](int64_t gone) {
                                return gone < axis;
                              }));
    }
    return true;
  }

  bool MoveResize(const Node& node, Moved& moved) const {
    ResizeOp op = *node.As<ResizeOp>();
    const std::optional<Shape> axes =
        op.axes.empty() ? MoveAxes(kNoValue, rank_) : MoveAxes(op.axes);
    if (!axes) return false;
    op.axes = *axes;
    moved.op = MakeOp(std::move(op));
    return true;
  }

  // Turns a normalisation over the spatial axes into its statistics and plain
  // arithmetic.
  bool SplitNormalization(Node* node) {
    if (!IsFloat(graph_, node->input(0)) || node->outputs.size() != 1)
      return false;
    ChannelMomentsOp op;
    Node added{
        .name = node->name, .op_type = node->op_type, .inputs = node->inputs};
    if (const auto* layer = node->As<LayerNormOp>()) {
      const bool spatial = layer->axis == 2 || layer->axis == 2 - rank_;
      if (!spatial || layer->rms || !IsFloat(graph_, node->output()) ||
          !IsScalar(graph_, node->input(1), 1) || node->input(2) != kNoValue)
        return false;
      op.norm.epsilon = layer->epsilon;
      added.inputs.resize(1);
    } else if (node->As<GroupNormOp>() != nullptr) {
      op.norm = *node->As<GroupNormOp>();
    } else {
      return false;
    }
    ValueId x = added.inputs[0] =
        Transpose(node->input(0), ToChannelsLast(rank_), node);
    added.op = MakeOp(op);
    for (size_t i = 0; i < (added.inputs.size() == 1 ? 2 : 3); ++i)
      added.outputs.push_back(graph_.AddValue(DataType::kFloat));
    const std::vector<ValueId> moments =
        graph_.AddNode(std::move(added))->outputs;
    static constexpr std::pair<const char*, BinaryKind> kSteps[] = {
        {"Sub", BinaryKind::kSub},
        {"Mul", BinaryKind::kMul},
        {"Add", BinaryKind::kAdd}};
    for (size_t i = 0; i < moments.size(); ++i)
      x = graph_.Emit(node->name, kSteps[i].first,
                      MakeOp(BinaryOp(kSteps[i].second)), {x, moments[i]},
                      DataType::kFloat);
    graph_.Rewrite(node, "Transpose",
                   MakeOp(TransposeOp(ToChannelsFirst(rank_))), {x});
    return true;
  }

  // Moves past a Reshape whose result has its channels put last again.
  bool PassReshape(Node* node) {
    if (node->As<ReshapeOp>() == nullptr || !IsFloat(graph_, node->output()))
      return false;
    for (const Node* reader : graph_.value(node->output()).consumers) {
      const auto* transpose = reader->As<TransposeOp>();
      const int rank =
          transpose != nullptr ? std::ssize(transpose->permutation) : 0;
      if (rank < 3 || transpose->permutation != ToChannelsLast(rank)) continue;
      ChannelsLastReshapeOp op;
      op.reshape = *node->As<ReshapeOp>();
      op.input_rank = rank_;
      op.output_rank = rank;
      const ValueId result = graph_.Emit(
          node->name, node->op_type, MakeOp(op),
          {graph_.producer(node->input(0))->input(0), node->input(1)},
          DataType::kFloat);
      graph_.Rewrite(node, "Transpose",
                     MakeOp(TransposeOp(ToChannelsFirst(rank))), {result});
      return true;
    }
    return false;
  }

  bool MoveOperands(const Node& node, bool broadcasts, Moved& moved) {
    moved.data_inputs = node.inputs.size();
    return absl::c_all_of(node.inputs, [&](ValueId id) {
      const std::optional<int> rank = facts_.Of(id).rank();
      return rank && (broadcasts ? *rank <= rank_ : *rank == rank_);
    });
  }

  std::optional<Moved> Move(const Node& node) {
    Moved moved{node.op, node.inputs};
    bool possible =
        node.As<UnaryOp>() != nullptr || node.As<CastOp>() != nullptr ||
        node.As<ClipOp>() != nullptr || node.As<ByteTableOp>() != nullptr;
    if (node.As<LinearQuantizationOp>() != nullptr)
      possible = facts_.Of(node.input(1)).IsSingle(1);
    if (node.As<BinaryOp>() != nullptr || node.As<WhereOp>() != nullptr ||
        node.As<QuantizedBinaryOp>() != nullptr)
      possible = MoveOperands(node, true, moved);
    if (node.As<ConcatOp>() != nullptr)
      possible = MoveOperands(node, false, moved) &&
                 MoveAxisAttribute<ConcatOp>(node, moved);
    if (node.As<SplitOp>() != nullptr)
      possible = MoveAxisAttribute<SplitOp>(node, moved);
    if (node.As<SliceOp>() != nullptr)
      possible = MoveAxesInput(3, facts_.Of(node.input(1)).FromEnd(1), moved);
    if (node.As<PadOp>() != nullptr) possible = MoveAxesInput(3, rank_, moved);
    if (node.As<ReduceOp>() != nullptr) possible = MoveReduction(node, moved);
    if (node.As<ResizeOp>() != nullptr) possible = MoveResize(node, moved);
    return possible ? std::optional(std::move(moved)) : std::nullopt;
  }

  // The operand's rank is known, and at most `rank_`.
  ValueId ChannelsLast(ValueId id, const Node* reader) {
    const ShapeFact fact = facts_.Of(id);
    if (fact.IsSingle(rank_)) return id;
    if (fact.rank() != rank_) {
      Shape axes(rank_ - fact.dims.size());
      std::iota(axes.begin(), axes.end(), 0);
      id = graph_.Emit(reader->name, "Unsqueeze", MakeOp(UnsqueezeOp()),
                       {id, Ints(axes)}, graph_.value(id).type);
    }
    return Transpose(id, ToChannelsLast(rank_), reader);
  }

  void Apply(Node* node, Moved moved) {
    const bool joins = moved.data_inputs > 1 && node->As<ConcatOp>() == nullptr;
    for (size_t i = 0; i < moved.data_inputs; ++i) {
      ValueId& input = moved.inputs[i];
      // An operand of lower rank may come from a Transpose too.
      const Shape* given = PermutationOf(input);
      input = joins && (given == nullptr || std::ssize(*given) != rank_)
                  ? ChannelsLast(input, node)
                  : Transpose(input, ToChannelsLast(rank_), node);
    }
    const std::vector<ValueId> old_outputs = node->outputs;
    Node added{.name = node->name,
               .op_type = node->op_type,
               .op = std::move(moved.op),
               .inputs = std::move(moved.inputs)};
    for (ValueId id : old_outputs)
      added.outputs.push_back(
          id == kNoValue ? kNoValue : graph_.AddValue(graph_.value(id).type));
    const Node* result = graph_.AddNode(std::move(added));
    const Shape permutation =
        moved.result_permutation.value_or(ToChannelsFirst(rank_));
    std::vector<ValueId> replacements = result->outputs;
    for (ValueId& id : replacements) {
      if (id != kNoValue && !absl::c_is_sorted(permutation))
        id = graph_.Emit(result->name, "Transpose",
                         MakeOp(TransposeOp(permutation)), {id},
                         graph_.value(id).type);
    }
    for (size_t i = 0; i < old_outputs.size(); ++i)
      graph_.ReplaceUses(old_outputs[i], replacements[i]);
  }

  Graph& graph_;
  ShapeFacts& facts_;
  absl::flat_hash_map<std::pair<ValueId, Shape>, ValueId> transposes_;
  // Of the node in hand.
  int rank_ = 0;
};

}  // namespace

void SinkTransposes(Graph& graph, ShapeFacts& facts) {
  Sinker sinker(graph, facts);
  for (Node* node : graph.nodes()) {
    if (node->op != nullptr) sinker.Visit(node);
  }
}

}  // namespace ortolan::onednn
