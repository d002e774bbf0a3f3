#include <atomic>
#include <cmath>
#include <memory>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/session/text_model.h"

namespace ortolan {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Has packed weights, shape arithmetic, a size that depends on data and a
// subgraph.
constexpr std::string_view kMixed = R"(
    g (float[N, 2] x) => (float[M] y) <float[2, 3] w = {1, -2, 3, 0.5, 4, -1}, float zero = {0}, int64[1] flat = {-1}, bool yes = {1}> {
      product = MatMul(x, w)
      shape = Shape(product)
      again = Reshape(product, shape)
      soft = Softmax(again)
      positive = Greater(product, zero)
      keep = Reshape(positive, flat)
      picked = Compress(soft, keep)
      y = If(yes) <then_branch = t () => (float[M] a) { a = Sqrt(picked) }, else_branch = e () => (float[M] b) { b = Neg(picked) }>
    })";

Tensor Rows(int64_t count) {
  std::vector<float> values(2 * count);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(static_cast<float>(i));
  return Tensor::Of<float>({count, 2}, values);
}

std::vector<float> Floats(const absl::StatusOr<std::vector<Value>>& outputs,
                          int index = 0) {
  const absl::Span<const float> values =
      outputs.value()[index].tensor().span<float>();
  return {values.begin(), values.end()};
}

TEST(RunTest, NamesAWrongInputAndStaysUsable) {
  const Session session =
      SessionOf(
          "g (float[N, 2] x, float[M] z) => (float[N, 2] y) { y = Add(x, z) }")
          .value();
  const Tensor pair = Tensor::Vector<float>({1, 2});
  EXPECT_EQ(MessageOf(session.Run({{"q", pair}})),
            R"(the model has no input "q"; its inputs are "x", "z")");
  EXPECT_EQ(MessageOf(session.Run({{"x", Rows(1)}})),
            R"(input "z" is missing)");
  EXPECT_EQ(MessageOf(session.Run({{"x", pair}, {"z", pair}})),
            R"(input "x" has shape [2], but must be [N,2])");
  EXPECT_EQ(MessageOf(session.Run(
                {{"x", Rows(1)}, {"z", Tensor::Vector<int64_t>({1})}})),
            R"(input "z" is tensor(int64), but must be tensor(float))");
  EXPECT_THAT(MessageOf(session.Run(
                  {{"x", Rows(1)}, {"z", Tensor::Vector<float>({1, 2, 3})}})),
              HasSubstr(R"(node "y" (Add))"));
  EXPECT_THAT(Floats(session.Run({{"x", pair.Reshaped({1, 2})}, {"z", pair}})),
              ElementsAre(2, 4));
}

TEST(RunTest, FollowsAShapeThatIsGivenAsData) {
  const Session session = SessionOf(
                              "g (float[6] x, int64[2] s) => (float[A, B] y) { "
                              "r = Reshape(x, s) y = Transpose(r) }")
                              .value();
  const Tensor x = Tensor::Vector<float>({1, 2, 3, 4, 5, 6});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(
        Floats(session.Run({{"x", x}, {"s", Tensor::Vector<int64_t>({2, 3})}})),
        ElementsAre(1, 4, 2, 5, 3, 6));
    EXPECT_THAT(
        Floats(session.Run({{"x", x}, {"s", Tensor::Vector<int64_t>({3, 2})}})),
        ElementsAre(1, 3, 5, 2, 4, 6));
  }
}

TEST(RunTest, OutputsShareNoMemoryWithAnything) {
  const Session session = SessionOf(R"(
      g (float[1] x) => (float[1] same, float[1] c, float[1] a, float[1] b) <float[1] c = {5}> {
        same = Identity(x)
        a = Neg(x)
        b = Identity(a)
      })")
                              .value();
  const Tensor x = Tensor::Vector<float>({1});
  for (int round = 0; round < 2; ++round) {
    const std::vector<Value> outputs = session.Run({{"x", x}}).value();
    std::vector<float> seen;
    for (const Value& output : outputs)
      seen.push_back(std::exchange(*output.tensor().mutable_data<float>(), 99));
    EXPECT_THAT(seen, ElementsAre(1, 5, -1, -1));
  }
}

TEST(RunTest, FillsTheCallersOutputEvenIfItIsTheInput) {
  const Session session =
      SessionOf("g (float[2, 2] x) => (float[2, 2] y) { y = Transpose(x) }")
          .value();
  const Value x = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  Value y = x;
  ASSERT_TRUE(session.RunInto({&x}, {&y, 1}).ok());
  EXPECT_THAT(x.tensor().span<float>(), ElementsAre(1, 3, 2, 4));
  y = Tensor::Vector<float>({0, 0, 0, 0});
  EXPECT_THAT(
      session.RunInto({&x}, {&y, 1}).message(),
      HasSubstr("the tensor given for it is tensor(float) of shape [4]"));
}

TEST(RunTest,
     EightThreadsAtChangingShapesGetTheSerialBitsWhileSessionsComeAndGo) {
  const Session session = SessionOf(kMixed, {.threads = 3}).value();
  std::vector<std::vector<float>> serial;
  const auto run = [&](int size) {
    return Floats(session.Run({{"x", Rows(size * size * 7)}}));
  };
  for (int size = 0; size < 24; ++size) serial.push_back(run(size));
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      for (int round = 0; round < 48; ++round)
        EXPECT_EQ(run((round * 5 + i) % 24), serial[(round * 5 + i) % 24]);
    });
  }
  for (int i = 0; i < 2; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 20; ++round)
        EXPECT_EQ(Floats(SessionOf(kMixed)->Run({{"x", Rows(7)}})), serial[1]);
    });
  }
}

class FailingBudget : public MemoryBudget {
 public:
  explicit FailingBudget(int countdown)
      : MemoryBudget(SIZE_MAX), countdown_(countdown) {}
  absl::Status Reserve(size_t bytes) override {
    return countdown_-- == 0 ? absl::ResourceExhaustedError("planted")
                             : MemoryBudget::Reserve(bytes);
  }
  bool failed() const { return countdown_ < 0; }

 private:
  std::atomic<int> countdown_;
};

TEST(RunTest, EachAllocationMayFail) {
  const std::vector<float> expected =
      Floats(SessionOf(kMixed)->Run({{"x", Rows(900)}}));
  int failures = 0;
  for (bool failed = true; failed; failures += failed) {
    const auto budget = std::make_shared<FailingBudget>(failures);
    {
      const absl::StatusOr<Session> session =
          SessionOf(kMixed, {.memory = budget});
      const absl::Status status =
          session.ok() ? session->Run({{"x", Rows(900)}}).status()
                       : session.status();
      failed = budget->failed();
      ASSERT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
      if (session.ok() && failed)
        ASSERT_EQ(Floats(session->Run({{"x", Rows(900)}})), expected);
    }
    ASSERT_EQ(budget->used(), 0);
  }
  EXPECT_GE(failures, 5);
}

TEST(RunTest, HoldsAWeightOnceHoweverManyNodesReadIt) {
  const auto budget = std::make_shared<MemoryBudget>(SIZE_MAX);
  const absl::StatusOr<Session> session = SessionOf(R"(
      g (float[N, 256] x) => (float[N, 256] y) <int64[2] size = {256, 256}> {
        w = ConstantOfShape<value = float[1] {0.5}>(size)
        a = MatMul(x, w)
        b = MatMul(a, w)
        y = MatMul(b, w)
      })",
                                                    {.memory = budget});
  ASSERT_TRUE(session.ok());
  // Some processors keep two more numbers for each column, and one for each
  // row.
  EXPECT_THAT(budget->used(), ::testing::AnyOf(256 * 256 * sizeof(float),
                                               259 * 256 * sizeof(float)));
}

TEST(RunTest, KeepsToItsMemoryLimit) {
  SessionOptions options;
  ASSERT_TRUE(options.SetConfigEntry("ortolan.memory_limit", "100000").ok());
  const Session session = SessionOf(kMixed, options).value();
  EXPECT_THAT(MessageOf(session.Run({{"x", Rows(50'000)}})),
              HasSubstr("its memory limit is 100000"));
  EXPECT_TRUE(session.Run({{"x", Rows(5)}}).ok());
}

TEST(RunTest, RefusesAnOutputTooLargeForMemoryBeforePreparingForIt) {
  const Session session =
      SessionOf(
          "g (float[1, 3, 2] x) => (float[1, 3, N] y) { y = "
          "AveragePool<kernel_shape = [3], pads = [1, 2000000000]>(x) }",
          {.memory = std::make_shared<MemoryBudget>(1 << 20)})
          .value();
  EXPECT_THAT(MessageOf(session.Run({{"x", Rows(3).Reshaped({1, 3, 2})}})),
              HasSubstr(R"(node "y" (AveragePool): cannot allocate)"));
}

TEST(RunTest, RefusesAReferenceKernelWhoseCopiesCannotFit) {
  const Session session =
      SessionOf("g (float[N, 2] x) => (float[N, 2] y) { y = Softmax(x) }",
                {.backend = "reference",
                 .memory = std::make_shared<MemoryBudget>(100'000)})
          .value();
  EXPECT_THAT(MessageOf(session.Run({{"x", Rows(10'000)}})),
              HasSubstr("(Softmax): working memory: cannot allocate 320000"));
  EXPECT_TRUE(session.Run({{"x", Rows(1000)}}).ok());
}

TEST(RunTest, TheTerminateFlagEndsAnEndlessLoop) {
  const Session session = SessionOf(R"(
      g (float x) => (float y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = b (int64 i, bool go, float v) => (bool go, float w) { w = Neg(v) }>
      })")
                              .value();
  std::atomic<bool> terminate = false;
  const auto poll = [&] {
    terminate = true;
    return absl::OkStatus();
  };
  EXPECT_TRUE(
      absl::IsCancelled(session
                            .Run({{"x", Tensor::Scalar(1.0f)}},
                                 {.terminate = &terminate, .poll = poll})
                            .status()));
}

}  // namespace
}  // namespace ortolan
