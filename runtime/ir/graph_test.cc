#include "runtime/ir/graph.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace ortolan {
namespace {

struct AnyOp : Op {
  absl::Status Infer(InferContext&) const override { return absl::OkStatus(); }
};

void ExpectConsistentUses(const Graph& graph) {
  std::vector<std::vector<Node*>> readers(graph.num_values());
  for (Node* node : graph.nodes()) {
    for (ValueId id : node->inputs) {
      if (id != kNoValue) readers[id].push_back(node);
    }
  }
  for (ValueId id = 0; id < graph.num_values(); ++id) {
    ASSERT_TRUE(
        std::ranges::is_permutation(graph.value(id).consumers, readers[id]));
    ASSERT_EQ(graph.value(id).output_uses,
              std::ranges::count(graph.outputs(), id));
  }
}

TEST(GraphTest, KeepsTrackOfUsesThroughRandomRewrites) {
  constexpr int kInputs = 4;
  std::minstd_rand random;
  Graph graph;
  for (int i = 0; i < kInputs; ++i) graph.AddInput(DataType::kFloat);
  const auto any_input = [&] { return static_cast<int>(random() % kInputs); };
  const auto operands = [&] {
    std::vector<ValueId> ids(random() % 5);
    for (ValueId& id : ids) id = random() % 6 == 0 ? kNoValue : any_input();
    return ids;
  };
  const OpPtr op = MakeOp(AnyOp());
  for (int round = 0; round < 300; ++round) {
    graph.AddOutput(graph.Emit("", "", op, operands(), DataType::kFloat));
    const std::vector<Node*> nodes = graph.nodes();
    Node* node = nodes[random() % nodes.size()];
    if (round % 4 == 0) graph.Rewrite(node, "", op, operands());
    if (round % 4 == 1) graph.SetInput(node, random() % 6, any_input());
    if (round % 4 == 2) graph.ReplaceUses(node->output(), any_input());
    if (round % 4 == 3) graph.ReplaceUses(any_input(), any_input());
    ASSERT_NO_FATAL_FAILURE(ExpectConsistentUses(graph));
  }
}

}  // namespace
}  // namespace ortolan
