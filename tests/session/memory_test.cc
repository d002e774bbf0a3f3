// What the whole process holds, including all that no budget counts.

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tests/session/text_model.h"

namespace ortolan {
namespace {

size_t HeapBytes() {
  const struct mallinfo heap = mallinfo();
  return static_cast<size_t>(heap.uordblks) + heap.hblkhd;
}

TEST(MemoryTest, IsFlatOverAHundredThousandRunsAtFiveThousandShapes) {
  const size_t at_start = HeapBytes();
  std::vector<float> data(100 * 50 * 2);
  if (HeapBytes() == at_start)
    GTEST_SKIP() << "a sanitizer has replaced malloc";
  const Session session = SessionOf(R"(
      g (float[N, M, 2] x) => (float[N, M, 2] y) <float[2, 2] w = {1, -2, 3, 4}, bool yes = {1}> {
        product = MatMul(x, w)
        shape = Shape(product)
        flat = Flatten(product)
        soft = If(yes) <then_branch = t () => (a) { a = Softmax(flat) }, else_branch = e () => (flat) {}>
        y = Reshape(soft, shape)
      })",
                                    {.threads = 1})
                              .value();
  // The plan caches fill and start again, so only peaks can be compared.
  const auto peak_over = [&](int sweeps) {
    size_t peak = 0;
    for (int64_t run = 0; run < sweeps * 5000; ++run) {
      const Tensor x(DataType::kFloat, {1 + run % 100, 1 + run / 100 % 50, 2},
                     data.data());
      EXPECT_TRUE(session.Run({{"x", x}}).ok());
      if (run % 100 == 0) peak = std::max(peak, HeapBytes());
    }
    return peak;
  };
  const size_t early = peak_over(5);
  EXPECT_LT(peak_over(15), early + (1 << 20));
}

}  // namespace
}  // namespace ortolan
