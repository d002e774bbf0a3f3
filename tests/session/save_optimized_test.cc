#include "runtime/session/save_optimized.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "backends/builtin_backends.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnx/checker.h"
#include "runtime/import/load_model.h"

namespace ortolan {
namespace {

using ::absl_testing::IsOk;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

ModelSpec Parse(const std::string& graph) {
  return LoadModelText(
             R"(<ir_version: 10, opset_import: ["": 21, "local": 1]>)" + graph)
      .value();
}

// What comes back from the file, once ONNX's own checker has passed it.
ModelSpec Saved(const ModelSpec& model, const SessionOptions& options = {},
                const SaveOptions& save = {}) {
  const std::string path = testing::TempDir() + "saved.onnx";
  EXPECT_THAT(SaveOptimizedModel(model, BuiltinBackends(), options, path, save),
              IsOk());
  onnx::checker::check_model(path);
  return LoadModelFile(path).value();
}

std::vector<float> Results(const ModelSpec& model) {
  const Session session = Session::FromSpec(model, BuiltinBackends()).value();
  const std::vector<Value> outputs =
      session.Run({{"x", Tensor::Vector<float>({-1, 2})}}).value();
  std::vector<float> results;
  for (const Value& output : outputs) {
    for (float element : output.tensor().span<float>())
      results.push_back(element);
  }
  return results;
}

auto Node(const char* op_type) { return Field(&NodeSpec::op_type, op_type); }
auto Initializer(const char* name) { return Field(&NamedTensor::name, name); }

TEST(SaveOptimizedTest, FoldsSortsAndDropsWhatIsDead) {
  const ModelSpec model = Parse(R"(
      g (float[2] x) => (float[2] y, float[2] b) <float[2] a = {1, 2}, float unused = {0}> {
        y = Relu(sum)
        b = Neg(a)
        c = Mul(b, b)
        sum = Add(x, c)
        dead = Exp(x)
      })");
  const ModelSpec saved = Saved(model);
  EXPECT_THAT(saved.graph.nodes, ElementsAre(Node("Add"), Node("Relu")));
  EXPECT_THAT(saved.graph.initializers,
              UnorderedElementsAre(Initializer("b"), Initializer("c")));
  EXPECT_THAT(Results(saved), ElementsAre(0, 6, -1, -2));
  EXPECT_EQ(
      Saved(model, {.optimization = Optimization::kNone}).graph.nodes.size(),
      5);
}

TEST(SaveOptimizedTest, KeepsWhatMayChange) {
  const ModelSpec saved = Saved(Parse(R"(
      g (float[2] x, float[2] bias) => (float[2] y) <float[2] bias = {1, 2}> {
        negated = Neg(bias)
        noise = RandomUniform <shape = [2]> ()
        y = Sum(x, negated, noise)
      })"));
  EXPECT_THAT(
      saved.graph.nodes,
      UnorderedElementsAre(Node("Neg"), Node("RandomUniform"), Node("Sum")));
  EXPECT_THAT(saved.graph.initializers, ElementsAre(Initializer("bias")));
}

TEST(SaveOptimizedTest, FunctionsAndSubgraphsKeepTheirOwnNames) {
  const ModelSpec model = Parse(R"(
      g (float[2] x) => (float[2] y, float[2] z) <float[2] a = {3, -4}> {
        t = local.leak <slope = 0.5> (x)
        captured = local.leak <slope = 2.0> (a)
        y = Add(t, a)
        size = Size(x)
        some = Cast <to = 9> (size)
        z = If (some) <
            then_branch = yes () => (float[2] out) { out = Mul(captured, x) },
            else_branch = no () => (float[2] out) { out = Identity(x) }>
      }
      <domain: "local", opset_import: ["": 21]>
      leak <slope> (in) => (out) {
        t = Constant <value_float = 1.0> ()
        scaled = Mul(in, t)
        out = LeakyRelu <alpha: float = @slope> (scaled)
      })");
  const ModelSpec saved = Saved(model);
  EXPECT_THAT(saved.graph.initializers,
              UnorderedElementsAre(Initializer("a"), Initializer("captured")));
  EXPECT_THAT(Results(saved), ElementsAre(2.5, -2, -3, -16));
}

TEST(SaveOptimizedTest, FixesFreeDimensions) {
  const ModelSpec saved =
      Saved(Parse("g (float[n, m] x) => (float[n, m] y) { y = Relu(x) }"),
            {.dimensions_by_name = {{"n", 3}}});
  EXPECT_THAT(
      *saved.graph.inputs[0].shape,
      ElementsAre(Field(&Dimension::size, 3), Field(&Dimension::name, "m")));
}

TEST(SaveOptimizedTest, PacksNarrowTypesInAndOutOfTheFile) {
  ModelSpec model = Parse("g () => (int4[3] q) {}");
  const Tensor q = Tensor::Allocate(DataType::kInt4, {3}).value();
  std::ranges::copy(std::vector<uint8_t>{1, 15, 7}, q.mutable_data<uint8_t>());
  model.graph.initializers.push_back({"q", q});
  for (const char* name : {"", "saved.bin"}) {
    const ModelSpec saved =
        Saved(model, {}, {.external_data_name = name, .min_external_bytes = 0});
    EXPECT_THAT(saved.graph.initializers.at(0).tensor.span<uint8_t>(),
                ElementsAre(1, 15, 7));
  }
  EXPECT_EQ(std::filesystem::file_size(testing::TempDir() + "saved.bin"), 2);
}

TEST(SaveOptimizedTest, LeavesNothingBehindWhenItFails) {
  const ModelSpec model =
      Parse("g (float[2] x) => (float[2] y) { y = Relu(x) }");
  const std::string folder = testing::TempDir() + "empty";
  std::filesystem::create_directories(folder + "/taken");
  EXPECT_THAT(SaveModelFile(model, folder + "/absent/a.onnx").message(),
              HasSubstr("No such file"));
  EXPECT_THAT(SaveModelFile(model, folder + "/taken").message(),
              HasSubstr("not a regular file"));
  for (const char* name : {"../a.bin", "/a.bin", "a.onnx"}) {
    EXPECT_THAT(
        SaveModelFile(model, folder + "/a.onnx", {.external_data_name = name})
            .message(),
        HasSubstr("another file in the model's folder"));
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

}  // namespace
}  // namespace ortolan
