// Runs the samples in CONTRIBUTING.md.

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backends/builtin_backends.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/backend/kernel_table.h"
#include "runtime/ir/parse_context.h"
#include "runtime/passes/match.h"
#include "runtime/session/session.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

using ::testing::ElementsAre;

#include "tests/contributing/samples.inc"

// Stands in for the reference backend with the sample's kernel added.
class PlainBackend : public Backend {
 public:
  absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) override {
    KernelTable table;
    AddCubeKernels(table);
    return table.Create(request);
  }
};

absl::StatusOr<Session> Load(const std::string& backend,
                             const std::string& outputs) {
  BackendRegistry backends = BuiltinBackends();
  AddExampleBackend(backends);
  backends.Add(
      "plain",
      [](const BackendOptions&) { return std::make_unique<PlainBackend>(); },
      "reference");
  SessionOptions options{.backend = backend};
  RegisterCubeOps(options.custom_ops);
  ABSL_ASSIGN_OR_RETURN(
      ModelSpec model,
      LoadModelText(
          R"(<ir_version: 10, opset_import: ["": 21, "example": 1]> g (float[2] x) => ()" +
          outputs + ") { n = Neg(x)  y = example.Cube<factor = 2.0>(n) }"));
  return Session::FromSpec(std::move(model), backends, options);
}

void Check(const std::string& backend, const std::string& outputs,
           const std::vector<std::string>& steps) {
  const absl::StatusOr<Session> session = Load(backend, outputs);
  ASSERT_TRUE(session.ok()) << session.status();
  const auto results = session->Run({{"x", Tensor::Vector<float>({1, -2})}});
  ASSERT_TRUE(results.ok()) << results.status();
  EXPECT_THAT(results->front().tensor().span<float>(), ElementsAre(-2, 16));
  std::vector<std::string> placed;
  for (const Placement& step : session->placements())
    placed.push_back(step.op_type + " on " + step.backend);
  EXPECT_EQ(placed, steps);
}

TEST(Samples, PlainKernel) {
  Check("plain", "float[2] y", {"Neg on reference", "Cube on plain"});
}

TEST(Samples, BackendRewrites) {
  Check("example", "float[2] y", {"Neg+Cube on example"});
}

TEST(Samples, RewriteSparesAnOutput) {
  Check("example", "float[2] y, float[2] n",
        {"Neg on reference", "Cube on example"});
}

}  // namespace
}  // namespace ortolan
