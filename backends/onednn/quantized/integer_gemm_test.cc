#include "backends/onednn/quantized/integer_gemm.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "runtime/base/memory.h"

namespace ortolan::onednn {
namespace {

// Multiplies random inputs, and those that drive the first column's sums to
// either extreme, by every method on every instruction set.
void ExpectExact(int64_t rows, int64_t depth, int64_t columns,
                 const std::function<int()>& next_weight) {
  std::mt19937 random(1);
  std::vector<int8_t> w(depth * columns);
  for (int8_t& weight : w)
    weight = static_cast<int8_t>(std::clamp(next_weight(), -128, 127));
  std::vector<uint8_t> x(rows * depth);
  std::vector<int32_t> expected(rows * columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      const bool positive = w[k * columns + row % columns] > 0;
      x[row * depth + k] = row % 3 == 0                 ? random()
                           : positive == (row % 3 == 1) ? 255
                                                        : 0;
      for (int64_t column = 0; column < columns; ++column)
        expected[row * columns + column] +=
            x[row * depth + k] * w[k * columns + column];
    }
  }
  const ByteMatrix matrix = {reinterpret_cast<const uint8_t*>(w.data()),
                             DataType::kInt8,
                             depth,
                             columns,
                             columns,
                             1};
  const std::vector<int32_t> offsets(columns);
  const auto scratch = *AllocateBytes(IntegerScratchBytes(rows, depth));
  for (int64_t targets = hwy::SupportedTargets(); targets & (2 * HWY_SSE2 - 1);
       targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    for (IntegerMethod method :
         {IntegerMethod::kPairs, IntegerMethod::kQuads, IntegerMethod::kRuns}) {
      std::vector<int32_t> y(expected.size());
      MultiplyIntegers({x.data(), depth, 0, {0, rows}},
                       *IntegerWeights::Pack(matrix, 2, method), {0, columns},
                       {.offsets = offsets.data(),
                        .y = reinterpret_cast<std::byte*>(y.data()),
                        .y_stride = columns},
                       static_cast<std::byte*>(scratch.get()));
      EXPECT_EQ(y, expected) << hwy::TargetName(targets & -targets)
                             << ", method " << static_cast<int>(method);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(IntegerGemmTest, IsExactForWeightsOfAnySpread) {
  std::mt19937 random(2);
  for (double deviation : {0.3, 4.0, 20.0, 50.0, 500.0}) {
    std::normal_distribution<double> normal(0, deviation);
    for (int64_t depth : {1, 6, 64, 1203}) {
      ExpectExact(1 + random() % 40, depth, 1 + random() % 90,
                  [&] { return static_cast<int>(normal(random)); });
    }
  }
}

TEST(IntegerGemmTest, IsExactAtTheLimitsOfSixteenBits) {
  for (int weight : {-128, -65, -64, -43, -1, 0, 1, 32, 43, 64, 65, 127})
    ExpectExact(7, 2100, 5, [=] { return weight; });
  int count = 0;
  ExpectExact(7, 40, 1, [&] { return ++count % 2 == 0 ? -128 : 127; });
  // Each 16-bit sum spends the whole of a run's budget, 257.
  for (int sign : {1, -1}) {
    count = 0;
    ExpectExact(7, 120, 1,
                [&] { return sign * (count++ % 12 < 2 * 4 ? 64 : count % 2); });
  }
}

}  // namespace
}  // namespace ortolan::onednn
