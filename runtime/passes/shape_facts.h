// What can be proved about shapes before any input is known.

#ifndef ORTOLAN_RUNTIME_PASSES_SHAPE_FACTS_H_
#define ORTOLAN_RUNTIME_PASSES_SHAPE_FACTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/ir/graph.h"

namespace ortolan {

// Holds in every run that does not fail.
struct ShapeFact {
  static constexpr int64_t kUnknown = -1;

  // The size of axis -1, -2 and so on.
  int64_t FromEnd(size_t distance) const {
    return distance <= dims.size() ? dims[dims.size() - distance] : kUnknown;
  }
  std::optional<int> rank() const {
    return complete ? std::optional<int>(dims.size()) : std::nullopt;
  }
  // One element, in at most this many axes.
  bool IsSingle(size_t most_axes) const;

  // The last axes, or all of them if `complete`.
  Shape dims;
  bool complete = false;
};

// Facts about a graph's values, worked out on demand. They stay true when the
// graph is rewritten.
class ShapeFacts {
 public:
  // The graph must be sorted.
  explicit ShapeFacts(const Graph& graph);

  ShapeFact Of(ValueId id);

 private:
  ShapeFact Derive(const Node& node);
  ShapeFact DeriveView(const Node& node);
  ShapeFact DeriveSelection(const Node& node);
  // The shape that a vector of sizes describes.
  ShapeFact Described(ValueId sizes);
  std::optional<Shape> ConstantInts(ValueId id) const;

  const Graph& graph_;
  std::vector<std::optional<ShapeFact>> facts_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_PASSES_SHAPE_FACTS_H_
