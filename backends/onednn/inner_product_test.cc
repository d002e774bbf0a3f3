#include "backends/onednn/inner_product.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <random>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace ortolan::onednn {
namespace {

// Changes an element of a matrix of normal deviates.
using Distortion =
    std::function<float(float value, int64_t row, int64_t column)>;

float Plain(float value, int64_t /*row*/, int64_t /*column*/) { return value; }

std::vector<float> Matrix(int64_t rows, int64_t columns,
                          const Distortion& distort, std::mt19937& random) {
  std::normal_distribution<float> normal;
  std::vector<float> values(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i)
    values[i] = distort(normal(random), i / columns, i % columns);
  return values;
}

// On every instruction set, each result must be as near as direct summation
// would bring it: within a few roundings of the sum of its terms' magnitudes.
void ExpectAccurate(int64_t rows, int64_t depth, int64_t columns,
                    const Distortion& left, const Distortion& right,
                    bool balanced = true) {
  std::mt19937 random(1);
  const std::vector<float> a = Matrix(rows, depth, left, random);
  const std::vector<float> b = Matrix(depth, columns, right, random);
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const PackedMatrix weights = *Balanced(
        *PackedMatrix::Pack({b.data(), columns}, depth, columns, 1), 2);
    EXPECT_EQ(weights.panels.balanced(), balanced);
    std::vector<float> c(rows * columns);
    Multiply({.a = a.data(),
              .a_stride = depth,
              .rows = rows,
              .b = weights.panels,
              .c = c.data(),
              .c_stride = columns});
    hwy::SetSupportedTargetsForTest(0);
    for (int64_t i = 0; i < rows * columns; ++i) {
      double sum = 0;
      double magnitude = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const double term =
            double{a[i / columns * depth + k]} * b[k * columns + i % columns];
        sum += term;
        magnitude += std::abs(term);
      }
      const bool right_result = std::isfinite(sum)
                                    ? std::abs(c[i] - sum) <= 2e-6 * magnitude
                                : std::isnan(sum) ? std::isnan(c[i])
                                                  : c[i] == sum;
      ASSERT_TRUE(right_result)
          << hwy::TargetName(target) << ", element " << i << " of " << rows
          << "x" << depth << "x" << columns << ": " << c[i] << " for " << sum;
    }
  }
}

TEST(InnerProductTest, HandlesAnySize) {
  std::mt19937 random(2);
  for (int64_t depth : {64, 65, 101, 288, 289, 1153, 1500})
    ExpectAccurate(1 + random() % 23, depth, 1 + random() % 140, Plain, Plain);
  ExpectAccurate(333, 70, 17, Plain, Plain);
}

TEST(InnerProductTest, WorksWhileItsThreadIsEnding) {
  struct LastUse {
    ~LastUse() { ExpectAccurate(9, 64, 9, Plain, Plain); }
  };
  std::thread([] {
    thread_local const LastUse last;
    ExpectAccurate(9, 64, 9, Plain, Plain);
  }).join();
}

TEST(InnerProductTest, KeepsEachRowAndColumnToItsOwnScale) {
  ExpectAccurate(
      21, 300, 70,
      [](float x, int64_t row, int64_t) { return std::ldexp(x, 7 * row - 70); },
      [](float x, int64_t, int64_t column) {
        return std::ldexp(x, column - 40);
      });
}

TEST(InnerProductTest, GivesExactZerosForARowOrAColumnOfZeros) {
  ExpectAccurate(
      11, 96, 40, [](float x, int64_t row, int64_t) { return row % 3 ? x : 0; },
      [](float x, int64_t, int64_t column) { return column % 7 ? x : 0; });
}

TEST(InnerProductTest, DoesNotPileUpInputsOfOneSign) {
  ExpectAccurate(
      7, 3072, 20, [](float x, int64_t, int64_t) { return 9 + x; }, Plain);
}

TEST(InnerProductTest, SparesRowsWhoseLargeInputsMeetSmallWeights) {
  ExpectAccurate(
      12, 200, 33,
      [](float x, int64_t row, int64_t k) {
        return row % 2 == 0 && k % 20 == 0 ? 1e6f * x : x;
      },
      [](float x, int64_t k, int64_t) { return k % 20 == 0 ? 1e-6f * x : x; });
}

TEST(InnerProductTest, SparesRowsWithOneLargeInput) {
  ExpectAccurate(
      12, 200, 33,
      [](float x, int64_t row, int64_t k) { return k == row ? 1e8f : x; },
      [](float x, int64_t k, int64_t column) { return k == column ? 0 : x; });
}

TEST(InnerProductTest, SparesRowsThatAreNotFinite) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  ExpectAccurate(
      12, 200, 33,
      [](float x, int64_t row, int64_t k) {
        const float odd[] = {kInfinity, -kInfinity, std::nanf("")};
        return row < 3 && k == 5 ? odd[row] : x;
      },
      Plain);
}

TEST(InnerProductTest, DeclinesWeightsThatAreSparseOrNotFinite) {
  ExpectAccurate(
      12, 128, 128,
      [](float x, int64_t, int64_t k) { return k < 64 ? 1e6f * x : x; },
      [](float x, int64_t k, int64_t column) {
        return k / 64 == column / 64 ? x : 0;
      },
      /*balanced=*/false);
  ExpectAccurate(
      12, 128, 20, Plain,
      [](float x, int64_t k, int64_t column) {
        return k == 9 && column == 3 ? std::numeric_limits<float>::infinity()
                                     : x;
      },
      /*balanced=*/false);
}

}  // namespace
}  // namespace ortolan::onednn
