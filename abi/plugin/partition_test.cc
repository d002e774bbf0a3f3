#include "abi/plugin/partition.h"

#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ortolan {
namespace {

using ::testing::ElementsAre;

TEST(PartitionTest, AnUnsupportedNodeBetweenTwoSplitsThem) {
  EXPECT_THAT(Partition({{true, {}}, {false, {0}}, {true, {0, 1}}}),
              ElementsAre(ElementsAre(0), ElementsAre(2)));
}

TEST(PartitionTest, UnsupportedNodesAtTheEdgesSplitNothing) {
  EXPECT_THAT(
      Partition({{false, {}}, {true, {}}, {true, {0, 1}}, {false, {1}}}),
      ElementsAre(ElementsAre(1, 2)));
}

TEST(PartitionTest, NoPathLeavesAGroupAndReturns) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<PartitionNode> nodes(12);
    for (int i = 0; i < 12; ++i) {
      nodes[i].supported = random() % 3 != 0;
      for (int j = 0; j < i; ++j) {
        if (random() % 4 == 0) nodes[i].producers.push_back(j);
      }
    }
    std::vector<bool> claimed(12);
    for (const std::vector<int>& group : Partition(nodes)) {
      ASSERT_FALSE(group.empty());
      std::vector<bool> inside(12), downstream(12);
      for (const int i : group) claimed[i] = inside[i] = true;
      for (int i = 0; i < 12; ++i) {
        for (const int producer : nodes[i].producers) {
          ASSERT_FALSE(inside[i] && downstream[producer]);
          if (!inside[i] && (inside[producer] || downstream[producer]))
            downstream[i] = true;
        }
      }
    }
    for (int i = 0; i < 12; ++i) EXPECT_EQ(claimed[i], nodes[i].supported);
  }
}

}  // namespace
}  // namespace ortolan
