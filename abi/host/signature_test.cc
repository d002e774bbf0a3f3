#include "abi/host/signature.h"

#include <optional>
#include <string>
#include <tuple>

#include "abi/host/testing/matchers.h"
#include "abi/host/testing/test_op.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ortolan::test_ops {
namespace {

using ::absl_testing::IsOk;
using ::absl_testing::IsOkAndHolds;
using ::testing::ElementsAre;

constexpr DataType kF32 = DataType::kFloat;
constexpr DataType kI64 = DataType::kInt64;
constexpr DataType kUndeclared = DataType::kUndefined;
constexpr auto kOmitted = std::nullopt;

// Its `original` dangles, and matching never calls the plugin.
Descriptor Read(const TestOpSpec& spec) {
  const TestOp op(spec);
  return *ReadDescriptor(&op);
}

TEST(SignatureTest, AcceptsOptionalAndVariadicArguments) {
  const Descriptor op =
      Read({.inputs = {{}, {kInt64, kOptional}, {kAny, kVariadic}},
            .min_arity = 0,
            .homogeneous = false});
  EXPECT_THAT(CheckNode(op, {1, {kF32}, {kF32}}), IsOk());
  EXPECT_THAT(CheckNode(op, {1, {kF32, kOmitted, kI64, kF32}, {kF32}}), IsOk());
}

TEST(SignatureTest, RefusesNodesThatDoNotFit) {
  const std::tuple<TestOpSpec, NodeTypes, std::string> cases[] = {
      {{.provider = "CUDAExecutionProvider"},
       {1, {kF32}, {kF32}},
       "\"CUDAExecutionProvider\", but only CPUExecutionProvider"},
      {{.last_opset = 2}, {3, {kF32}, {kF32}}, "imports opset 3"},
      {{.first_opset = 2}, {1, {kF32}, {kF32}}, "imports opset 1"},
      {{}, {1, {kF32, kF32}, {kF32}}, "2 inputs, but at most 1"},
      {{}, {1, {kF32}, {kF32, kF32}}, "2 outputs, but at most 1"},
      {{}, {1, {}, {kF32}}, "input 0 is missing"},
      {{}, {1, {kF32}, {kOmitted}}, "output 0 is missing"},
      {{}, {1, {kI64}, {kF32}}, "input 0 is int64, but float is required"},
      {{},
       {1, {ValueType::SequenceOf(kF32)}, {kF32}},
       "only tensors are supported"},
      {{.inputs = {{kAny, kVariadic}}, .min_arity = 2},
       {1, {kF32}, {kF32}},
       "1 variadic inputs, but at least 2"},
      {{.inputs = {{kAny, kVariadic}}},
       {1, {kF32, kOmitted}, {kF32}},
       "input 1 is missing"},
      {{.inputs = {{kAny, kVariadic}}},
       {1, {kF32, kI64}, {kF32}},
       "all variadic inputs must be float"},
  };
  for (const auto& [spec, node, message] : cases)
    EXPECT_THAT(CheckNode(Read(spec), node), FailsWith(message));
}

TEST(SignatureTest, PrefersTheNewestThenTheDeclaredThenTheMostSpecific) {
  const NodeTypes node{2, {kF32}, {kF32}};
  EXPECT_TRUE(
      FitsWorse(Read({}), Read({.inputs = {{kAny}}, .first_opset = 2}), node));
  EXPECT_TRUE(FitsWorse(Read({.outputs = {{kInt64}}}),
                        Read({.inputs = {{kAny}}}), node));
  EXPECT_TRUE(FitsWorse(Read({.inputs = {{kAny}}}), Read({}), node));
}

TEST(SignatureTest, AnUntypedOutputFollowsTheOneUntypedInput) {
  const Descriptor op = Read({.inputs = {{}, {kAny}}, .outputs = {{kAny}}});
  EXPECT_THAT(OutputTypes(op, {1, {kF32, kI64}, {kUndeclared}}, {}),
              IsOkAndHolds(ElementsAre(kI64)));
  EXPECT_THAT(OutputTypes(op, {1, {kF32, kI64}, {kF32}}, {}),
              FailsWith("declares output 0 as tensor(float)"));
}

TEST(SignatureTest, OtherUntypedOutputsAreInferredOrDeclared) {
  const Descriptor op = Read({.inputs = {{kAny}, {kAny}}, .outputs = {{kAny}}});
  EXPECT_THAT(OutputTypes(op, {1, {kF32, kF32}, {kUndeclared}}, {kI64}),
              IsOkAndHolds(ElementsAre(kI64)));
  EXPECT_THAT(OutputTypes(op, {1, {kF32, kF32}, {kI64}}, {}),
              IsOkAndHolds(ElementsAre(kI64)));
  EXPECT_THAT(OutputTypes(op, {1, {kF32, kI64}, {kUndeclared}}, {}),
              FailsWith("the model must declare it"));
}

}  // namespace
}  // namespace ortolan::test_ops
