#include "runtime/exec/memory_planner.h"

#include <random>

#include "gtest/gtest.h"

namespace ortolan {
namespace {

TEST(PlanArenaTest, AChainNeedsTwoBuffers) {
  std::vector<BufferLifetime> chain;
  for (int i = 0; i < 100; ++i) chain.push_back({1024, i, i + 1});
  EXPECT_EQ(PlanArena(chain)->bytes, 2048);
}

TEST(PlanArenaTest, LiveBuffersNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<BufferLifetime> buffers;
    for (int step = 0; step < 80; step += random() % 2)
      buffers.push_back(
          {random() % 5000, step, step + static_cast<int>(random() % 12)});
    const ArenaLayout layout = *PlanArena(buffers);
    for (size_t i = 0; i < buffers.size(); ++i) {
      const size_t end = layout.offsets[i] + buffers[i].bytes;
      ASSERT_EQ(layout.offsets[i] % 64, 0);
      ASSERT_LE(end, layout.bytes);
      for (size_t j = i + 1;
           j < buffers.size() && buffers[j].first <= buffers[i].last; ++j) {
        ASSERT_TRUE(end <= layout.offsets[j] ||
                    layout.offsets[j] + buffers[j].bytes <= layout.offsets[i]);
      }
    }
  }
}

TEST(PlanArenaTest, RefusesWhatCannotBeAddressed) {
  EXPECT_TRUE(absl::IsResourceExhausted(
      PlanArena(std::vector<BufferLifetime>(100, {size_t{1} << 52, 0, 0}))
          .status()));
}

}  // namespace
}  // namespace ortolan
