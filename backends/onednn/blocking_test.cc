#include "backends/onednn/blocking.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace ortolan::onednn {
namespace {

// Rows, depth and columns of layers in transformers and convolutional networks.
constexpr std::array<int64_t, 3> kProducts[] = {
    {128, 768, 768},  {128, 3072, 768}, {128, 384, 1536}, {197, 768, 3072},
    {2048, 384, 384}, {1, 768, 50257},  {3136, 64, 256},  {784, 512, 128},
    {196, 1024, 256}, {49, 512, 2048},  {12544, 147, 64}, {1001, 333, 777}};

TEST(BlockingTest, CoversTheProductOnceAndSplitsItEvenlyOnAnyNumberOfThreads) {
  for (const auto [rows, depth, columns] : kProducts) {
    for (int threads : {1, 2, 3, 7, 16}) {
      for (const auto [gathered, converted] : {std::pair(false, false),
                                               {true, false},
                                               {false, true},
                                               {true, true}}) {
        SCOPED_TRACE(testing::Message() << rows << "x" << depth << "x"
                                        << columns << " on " << threads);
        const Blocking blocks(rows, depth, columns, threads, gathered,
                              converted);
        ASSERT_EQ(blocks.threads(), threads);
        std::vector<uint8_t> visits(rows * columns);
        int64_t busiest = 0;
        for (int thread = 0; thread < threads; ++thread) {
          // The tasks that the pool gives a thread before anyone steals.
          const IndexRange tasks = SplitEvenly(blocks.count(), threads, thread);
          int64_t elements = 0;
          for (int64_t task = tasks.begin; task < tasks.end; ++task) {
            const Blocking::Block block = blocks[task];
            ASSERT_LE(block.rows.size(), blocks.most_rows());
            elements += block.rows.size() * block.columns.size();
            for (int64_t row = block.rows.begin; row < block.rows.end; ++row) {
              for (int64_t column = block.columns.begin;
                   column < block.columns.end; ++column)
                ++visits[row * columns + column];
            }
          }
          busiest = std::max(busiest, elements);
        }
        EXPECT_EQ(std::ranges::count(visits, 1), rows * columns);
        EXPECT_LE(busiest * threads, rows * columns * 1.25);
      }
    }
  }
}

}  // namespace
}  // namespace ortolan::onednn
