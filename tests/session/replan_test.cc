// A plan that is made of the one before must do what a new one does.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/session/text_model.h"

namespace ortolan {
namespace {

// Most of it depends only on `x`, and the rest on a cache and on sizes that are
// given as data. It fails if `past` or `x` has no more rows than `pick`.
constexpr std::string_view kDecoder = R"(
    g (float[N, 4] x, float[P, 4] past, int64[1] pick) => (float[A, B] y, float[Q, 4] present, int64[2] sizes)
      <float[4, 4] w = {1, -2, 3, 0.5, 4, -1, 0, 1, 2, 2, -3, 1, 0.25, 1, -1, 2}, int64[1] zero = {0}, int64[1] four = {4}> {
      a = MatMul(x, w)
      b = Tanh(a)
      c = MatMul(b, w)
      d = Softmax(c)
      shape = Shape(d)
      rows = Gather(shape, zero)
      again = Concat<axis = 0>(four, rows)
      e = Reshape(d, again)
      f = Transpose(e)
      g = MatMul(f, w)
      h = Softmax(g)
      i = MatMul(h, w)
      j = Softmax(i)
      k = MatMul(j, w)
      row = Gather(k, pick)
      present = Concat<axis = 0>(past, row)
      old = Gather(past, pick)
      first = Slice(present, zero, pick)
      y = Add(first, old)
      sizes = Shape(y)
    })";

Tensor Rows(int64_t count) {
  std::vector<float> values(4 * count);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(static_cast<float>(i + count));
  return Tensor::Of<float>({count, 4}, values);
}

TEST(ReplanTest, DriftingShapesGiveTheResultsOfANewSession) {
  const SessionOptions options = {.threads = 2};
  const Session session = SessionOf(kDecoder, options).value();
  std::mt19937 random(1);
  int64_t rows = 3;
  int64_t past = 2;
  int64_t pick = 1;
  int failures = 0;
  for (int step = 0; step < 200; ++step) {
    past = random() % 20 == 0 ? 0 : past + 1;
    if (random() % 6 == 0) pick = random() % 4;
    if (random() % 12 == 0 || step == 54) rows = 2 + random() % 30;
    // Enough to run as a chain.
    if (step >= 50 && step < 54) rows = 40000;
    const std::vector<NamedValue> inputs = {
        {"x", Rows(rows)},
        {"past", Rows(past)},
        {"pick", Tensor::Vector<int64_t>({pick})}};
    const auto actual = session.Run(inputs);
    const auto expected = SessionOf(kDecoder, options)->Run(inputs);
    ASSERT_EQ(actual.status(), expected.status()) << step;
    failures += !actual.ok();
    for (int i = 0; actual.ok() && i < 3; ++i) {
      const Tensor& got = (*actual)[i].tensor();
      const Tensor& wanted = (*expected)[i].tensor();
      ASSERT_EQ(got.shape(), wanted.shape()) << step;
      ASSERT_TRUE(std::equal(got.data<char>(),
                             got.data<char>() + got.byte_size(),
                             wanted.data<char>()))
          << step;
    }
  }
  EXPECT_GT(failures, 0);
  EXPECT_LT(failures, 100);
}

TEST(ReplanTest, StaysUsableAfterAShapeThatCannotBePlanned) {
  const Session session = SessionOf(R"(
      g (float[N, 4] x, float[P, 4] p, float[Q, 4] q) => (float[N, 4] y, float[P, 4] z) {
        a = Softmax(x) b = Softmax(a) c = Softmax(b) d = Softmax(c) y = Softmax(d)
        z = Add(p, q)
      })")
                              .value();
  for (int64_t p = 2; p < 20; ++p) {
    const int64_t q = p % 5 == 0 ? p + 1 : p;
    const auto outputs =
        session.Run({{"x", Rows(2)}, {"p", Rows(p)}, {"q", Rows(q)}});
    ASSERT_EQ(outputs.ok(), p == q);
    if (p == q)
      EXPECT_EQ((*outputs)[1].tensor().span<float>().back(),
                2 * Rows(p).span<float>().back());
  }
}

}  // namespace
}  // namespace ortolan
