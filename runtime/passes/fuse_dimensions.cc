#include "runtime/passes/fuse_dimensions.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/shape.h"

namespace ortolan {
namespace {

using Part = DimensionsOp::Part;

// A tensor whose shape is read later lives longer, so a read moves past only
// this many other nodes.
constexpr int kMostDelay = 4;

// What a value is made of. The parts' inputs are ids.
struct Recipe {
  bool IsWholeShape() const {
    return parts.size() == 1 && parts[0].input >= 0 && !parts[0].single &&
           parts[0].axes.start == 0 && parts[0].axes.end == ShapeOp().end;
  }

  std::vector<Part> parts;
  bool scalar = false;
  // How many other nodes came before its first read of a shape.
  int since = std::numeric_limits<int>::max();
};

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph) {}

  void Run() {
    std::vector<Node*> fusable;
    for (Node* node : graph_.nodes()) {
      std::optional<Recipe> recipe = Derive(*node);
      if (!recipe || recipe->parts.size() > kMaxRank) {
        ++others_;
        continue;
      }
      if (node->As<ShapeOp>() == nullptr && recipe->since <= others_ &&
          others_ - recipe->since <= kMostDelay)
        fusable.push_back(node);
      recipes_[node->output()] = *std::move(recipe);
    }
    // From the last, which leaves those inside it unused.
    for (auto node = fusable.rbegin(); node != fusable.rend(); ++node) {
      if ((*node)->op != nullptr) Fuse(*node);
    }
  }

 private:
  // The one element of an int64 constant of this rank.
  std::optional<int64_t> Single(ValueId id, int rank) const {
    const Tensor* tensor = graph_.constant(id);
    if (tensor == nullptr || tensor->type() != DataType::kInt64 ||
        tensor->rank() != rank || tensor->size() != 1)
      return std::nullopt;
    return *tensor->data<int64_t>();
  }
  bool NamesOnlyAxis(ValueId id) const {
    return Single(id, 1) == 0 || Single(id, 1) == -1;
  }

  std::optional<Recipe> Of(ValueId id) const {
    if (const auto found = recipes_.find(id); found != recipes_.end())
      return found->second;
    const Tensor* tensor = graph_.constant(id);
    if (tensor == nullptr || tensor->type() != DataType::kInt64 ||
        tensor->rank() != 1 || tensor->size() > kMaxRank)
      return std::nullopt;
    Recipe recipe;
    for (int64_t value : tensor->span<int64_t>())
      recipe.parts.push_back({.constant = value});
    return recipe;
  }

  std::optional<Recipe> Derive(const Node& node) const {
    if (const auto* shape = node.As<ShapeOp>())
      return Recipe{{{.input = node.input(0), .axes = *shape}}, false, others_};
    if (const auto* concat = node.As<ConcatOp>())
      return concat->axis == 0 ? Join(node.inputs) : std::nullopt;
    if (!recipes_.contains(node.input(0))) return std::nullopt;
    Recipe x = recipes_.at(node.input(0));
    if (node.As<UnsqueezeOp>() != nullptr && NamesOnlyAxis(node.input(1)) &&
        std::exchange(x.scalar, false))
      return x;
    if (x.scalar || x.parts.size() != 1) return std::nullopt;
    Part& part = x.parts[0];
    if (node.As<SqueezeOp>() != nullptr && NamesOnlyAxis(node.input(1))) {
      x.scalar = part.single = true;
      return x;
    }
    if (!x.IsWholeShape()) return std::nullopt;
    if (const auto* gather = node.As<GatherOp>(); gather && gather->axis == 0) {
      x.scalar = Single(node.input(1), 0).has_value();
      const std::optional<int64_t> axis =
          Single(node.input(1), x.scalar ? 0 : 1);
      if (!axis || *axis >= kMaxRank) return std::nullopt;
      part.axes.start = *axis;
      if (*axis != -1) part.axes.end = *axis + 1;
      part.single = true;
      return x;
    }
    const std::optional<int64_t> start = Single(node.input(1), 1);
    const std::optional<int64_t> end = Single(node.input(2), 1);
    if (node.As<SliceOp>() == nullptr || !start || !end ||
        (node.input(3) != kNoValue && !NamesOnlyAxis(node.input(3))) ||
        (node.input(4) != kNoValue && Single(node.input(4), 1) != 1))
      return std::nullopt;
    part.axes.start = *start;
    part.axes.end = *end;
    return x;
  }

  std::optional<Recipe> Join(const std::vector<ValueId>& inputs) const {
    Recipe whole;
    for (ValueId id : inputs) {
      const std::optional<Recipe> piece = Of(id);
      if (!piece || piece->scalar || whole.parts.size() > kMaxRank)
        return std::nullopt;
      whole.parts.insert(whole.parts.end(), piece->parts.begin(),
                         piece->parts.end());
      whole.since = std::min(whole.since, piece->since);
    }
    return whole;
  }

  void Fuse(Node* node) {
    const Recipe& recipe = recipes_.at(node->output());
    DimensionsOp op;
    op.parts = recipe.parts;
    op.scalar = recipe.scalar;
    std::vector<ValueId> inputs;
    for (Part& part : op.parts) {
      if (part.input < 0) continue;
      const ValueId id = part.input;
      part.input =
          static_cast<int>(std::ranges::find(inputs, id) - inputs.begin());
      if (part.input == std::ssize(inputs)) inputs.push_back(id);
    }
    graph_.Rewrite(node, node->op_type, MakeOp(std::move(op)),
                   std::move(inputs));
  }

  Graph& graph_;
  absl::flat_hash_map<ValueId, Recipe> recipes_;
  // The nodes so far that have no recipe.
  int others_ = 0;
};

}  // namespace

void FuseDimensions(Graph& graph) { Fuser(graph).Run(); }

}  // namespace ortolan
