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
          {random() % 10 * 4999, step, step + static_cast<int>(random() % 12)});
    const ArenaLayout layout = *PlanArena(buffers, /*shared=*/round % 2 == 0);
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

TEST(PlanArenaTest, SharedBuffersOverlayOnlyTheirEqualsWhileMemoryAllows) {
  constexpr size_t kUnit = 1 << 20;
  std::vector<BufferLifetime> chain;
  for (int i = 0; i < 12; ++i) chain.push_back({(1 + i % 3) * kUnit, i, i + 1});
  const ArenaLayout layout = *PlanArena(chain, /*shared=*/true);
  EXPECT_EQ(layout.bytes, 6 * kUnit);
  for (size_t i = 3; i < chain.size(); ++i)
    EXPECT_EQ(layout.offsets[i], layout.offsets[i - 3]);

  for (int i = 12; i < 99; ++i) chain.push_back({i * kUnit, i, i + 1});
  EXPECT_EQ(PlanArena(chain, /*shared=*/true)->bytes, PlanArena(chain)->bytes);
}

TEST(PlanArenaTest, RefusesWhatCannotBeAddressed) {
  EXPECT_TRUE(absl::IsResourceExhausted(
      PlanArena(std::vector<BufferLifetime>(100, {size_t{1} << 52, 0, 0}))
          .status()));
}

}  // namespace
}  // namespace ortolan
