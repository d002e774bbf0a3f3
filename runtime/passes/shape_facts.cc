#include "runtime/passes/shape_facts.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "runtime/base/arithmetic.h"
#include "runtime/ops/attention.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/generator.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalization.h"
#include "runtime/ops/pooling.h"
#include "runtime/ops/products.h"
#include "runtime/ops/quantized/quantize.h"
#include "runtime/ops/reduction.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/softmax.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

constexpr int64_t kUnknown = ShapeFact::kUnknown;

template <typename... OpTypes>
bool IsAnyOf(const Node& node) {
  return (... || (node.As<OpTypes>() != nullptr));
}

ShapeFact OfRank(int64_t rank) {
  return rank >= 0 && rank <= kMaxRank ? ShapeFact{Shape(rank, kUnknown), true}
                                       : ShapeFact();
}

ShapeFact RankOnly(const ShapeFact& fact) {
  return {Shape(fact.dims.size(), kUnknown), fact.complete};
}

ShapeFact Broadcast(const ShapeFact& a, const ShapeFact& b) {
  ShapeFact result{Shape(std::max(a.dims.size(), b.dims.size())),
                   a.complete && b.complete};
  for (size_t i = 1; i <= result.dims.size(); ++i) {
    const auto dim = [i](const ShapeFact& fact) {
      return fact.complete && i > fact.dims.size() ? 1 : fact.FromEnd(i);
    };
    result.dims[result.dims.size() - i] = dim(a) == 1 ? dim(b)
                                          : dim(b) == 1
                                              ? dim(a)
                                              : std::max(dim(a), dim(b));
  }
  return result;
}

ShapeFact Product(ShapeFact a, ShapeFact b) {
  if (b.dims.size() < 2 || (a.complete && a.dims.size() < 2)) return {};
  const int64_t columns = b.FromEnd(1);
  if (a.dims.size() < 2) return {{columns}};
  const int64_t rows = a.FromEnd(2);
  for (ShapeFact* fact : {&a, &b}) fact->dims.resize(fact->dims.size() - 2);
  ShapeFact result = Broadcast(a, b);
  result.dims.insert(result.dims.end(), {rows, columns});
  return result;
}

}  // namespace

bool ShapeFact::IsSingle(size_t most_axes) const {
  return complete && dims.size() <= most_axes &&
         absl::c_all_of(dims, [](int64_t dim) { return dim == 1; });
}

ShapeFacts::ShapeFacts(const Graph& graph) : graph_(graph) {
  // In order, so that no later question recurses far.
  for (const Node* node : graph.nodes()) {
    for (ValueId output : node->outputs) Of(output);
  }
}

ShapeFact ShapeFacts::Of(ValueId id) {
  if (id == kNoValue) return {};
  const ValueInfo& info = graph_.value(id);
  if (info.constant) return {info.constant->shape(), true};
  if (info.guaranteed_shape) return {*info.guaranteed_shape, true};
  if (id >= std::ssize(facts_)) facts_.resize(graph_.num_values());
  if (!facts_[id]) {
    const Node* node = info.producer;
    const bool described = node != nullptr && (id == node->output() ||
                                               node->As<SplitOp>() != nullptr);
    ShapeFact fact = described ? Derive(*node) : ShapeFact();
    facts_[id] = fact.dims.size() <= kMaxRank ? std::move(fact) : ShapeFact();
  }
  return *facts_[id];
}

std::optional<Shape> ShapeFacts::ConstantInts(ValueId id) const {
  const Tensor* tensor = graph_.constant(id);
  if (tensor == nullptr || tensor->size() > kMaxRank ||
      !IsInteger(tensor->type()))
    return std::nullopt;
  const std::vector<int64_t> values = ReadAs<int64_t>(*tensor);
  return Shape(values.begin(), values.end());
}

ShapeFact ShapeFacts::Described(ValueId sizes) {
  const ShapeFact list = Of(sizes);
  return list.rank() == 1 ? OfRank(list.dims[0]) : ShapeFact();
}

ShapeFact ShapeFacts::Derive(const Node& node) {
  ShapeFact x = Of(node.input(0));
  if (IsAnyOf<UnaryOp, CastOp, LinearQuantizationOp, ClipOp, LaneOp,
              LayerNormOp, BatchNormOp, GroupNormOp, LpNormOp, LrnOp,
              CumulativeOp, TriluOp>(node))
    return x;
  if (IsAnyOf<PadOp, ResizeOp, PoolOp, SplitOp, TileOp>(node))
    return RankOnly(x);
  if (IsAnyOf<BinaryOp, WhereOp>(node)) {
    for (ValueId input : node.inputs) x = Broadcast(x, Of(input));
    return x;
  }
  if (IsAnyOf<ConvOp, ConvTransposeOp>(node))
    return RankOnly(x.complete ? x : Of(node.input(1)));
  if (IsAnyOf<MatMulOp>(node)) return Product(x, Of(node.input(1)));
  if (IsAnyOf<GemmOp>(node)) return OfRank(2);
  if (IsAnyOf<ScaledDotProductAttentionOp, DepthToSpaceOp, SpaceToDepthOp>(
          node))
    return OfRank(4);
  if (IsAnyOf<RangeOp>(node)) return OfRank(1);
  if (IsAnyOf<ConstantOfShapeOp>(node)) return Described(node.input(0));
  if (IsAnyOf<ExpandOp>(node)) return Broadcast(x, Described(node.input(1)));
  if (const auto* shape = node.As<ShapeOp>())
    return {{x.complete ? shape->Axes(*x.rank()).size() : kUnknown}, true};
  if (const auto* transpose = node.As<TransposeOp>()) {
    const Shape& permutation = transpose->permutation;
    if (permutation.empty()) return RankOnly(x);
    if (x.dims.size() > permutation.size()) return {};
    x.dims.insert(x.dims.begin(), permutation.size() - x.dims.size(), kUnknown);
    return {Permute(x.dims, permutation), true};
  }
  return IsAnyOf<ViewOp>(node) ? DeriveView(node) : DeriveSelection(node);
}

ShapeFact ShapeFacts::DeriveView(const Node& node) {
  if (IsAnyOf<FlattenOp>(node)) return OfRank(2);
  std::optional<Shape> list = ConstantInts(node.input(1));
  if (IsAnyOf<ReshapeOp>(node)) {
    if (!list) return Described(node.input(1));
    if (*list == Shape{-1} && Of(node.input(0)).IsSingle(kMaxRank))
      return {{1}, true};
    absl::c_replace_if(*list, [](int64_t dim) { return dim <= 0; }, kUnknown);
    return {*list, true};
  }
  ShapeFact x = Of(node.input(0));
  if (!x.complete || !list || list->empty()) return {};
  const bool inserts = IsAnyOf<UnsqueezeOp>(node);
  absl::StatusOr<Shape> axes =
      NormalizeAxes(*list, x.dims.size() + (inserts ? list->size() : 0));
  if (!axes.ok()) return {};
  absl::c_sort(*axes);
  for (size_t i = 0; i < axes->size(); ++i) {
    inserts ? x.dims.insert(x.dims.begin() + (*axes)[i], 1)
            : x.dims.erase(x.dims.begin() + (*axes)[i] - i);
  }
  return x;
}

ShapeFact ShapeFacts::DeriveSelection(const Node& node) {
  ShapeFact x = Of(node.input(0));
  if (const auto* gather = node.As<GatherOp>()) {
    const absl::StatusOr<int> axis = NormalizeAxis(gather->axis, x.dims.size());
    if (!x.complete || !axis.ok()) return {};
    ShapeFact result = Of(node.input(1));
    result.dims.insert(result.dims.end(), x.dims.begin() + *axis + 1,
                       x.dims.end());
    if (result.complete)
      result.dims.insert(result.dims.begin(), x.dims.begin(),
                         x.dims.begin() + *axis);
    return result;
  }
  if (const auto* reduce = node.As<ReduceOp>()) {
    const std::optional<Shape> axes = ConstantInts(node.input(1));
    if (reduce->keep_dims) return RankOnly(x);
    // An axis may be named twice.
    return x.complete && axes && !axes->empty() &&
                   NormalizeAxes(*axes, x.dims.size()).ok()
               ? OfRank(std::ssize(x.dims) - std::ssize(*axes))
               : ShapeFact();
  }
  if (IsAnyOf<ConcatOp>(node)) {
    int64_t length = 0;
    for (ValueId input : node.inputs) {
      const ShapeFact part = Of(input);
      if (!x.complete || part.rank() != x.rank()) return {};
      length = length < 0 || part.rank() != 1 || part.dims[0] < 0
                   ? kUnknown
                   : SaturatingAdd(length, part.dims[0]);
    }
    return x.rank() == 1 ? ShapeFact{{length}, true} : RankOnly(x);
  }
  if (!IsAnyOf<SliceOp>(node)) return {};
  // A stretch of a vector, as when sizes are picked from a shape.
  const std::optional<Shape> starts = ConstantInts(node.input(1));
  const std::optional<Shape> ends = ConstantInts(node.input(2));
  const bool unit_step =
      node.input(4) == kNoValue || ConstantInts(node.input(4)) == Shape{1};
  if (x.rank() != 1 || x.dims[0] < 0 || !unit_step || !starts || !ends ||
      starts->size() != 1 || ends->size() != 1)
    return RankOnly(x);
  const auto position = [length = x.dims[0]](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + length : index, 0, length);
  };
  return {{std::max<int64_t>(position((*ends)[0]) - position((*starts)[0]), 0)},
          true};
}

}  // namespace ortolan
