// Runs ONNX's node cases whose inputs and outputs are tensors, without Python,
// so that the sanitizers see every kernel.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backends/builtin_backends.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "re2/re2.h"
#include "runtime/import/load_model.h"
#include "runtime/session/session.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

namespace fs = std::filesystem;

fs::path CasesFolder() { return fs::path(ONNX_TEST_DATA_DIR) / "node"; }

std::vector<std::string> CaseNames() {
  std::vector<std::string> patterns;
  std::ifstream exclusions("tests/conformance/exclusions.tsv");
  for (std::string line; std::getline(exclusions, line);)
    patterns.push_back(line.substr(0, line.find('\t')));
  const RE2 excluded(absl::StrJoin(patterns, "|"));
  std::vector<std::string> names;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(CasesFolder())) {
    const std::string name = entry.path().filename();
    if (fs::exists(entry.path() / "model.onnx") &&
        !RE2::FullMatch(name, excluded))
      names.push_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<Tensor> ReadTensor(const fs::path& folder, std::string_view role,
                                  size_t index) {
  std::ifstream file(folder / absl::StrCat(role, "_", index, ".pb"),
                     std::ios::binary);
  return LoadTensorBytes(std::string(std::istreambuf_iterator<char>(file), {}));
}

// The tolerances of ONNX's own runner.
void ExpectClose(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.type(), expected.type());
  ASSERT_EQ(actual.shape(), expected.shape());
  if (expected.type() == DataType::kString) {
    ASSERT_EQ(actual.span<std::string>(), expected.span<std::string>());
  } else if (!IsFloating(expected.type())) {
    ASSERT_EQ(ReadAs<int64_t>(actual), ReadAs<int64_t>(expected));
  } else {
    const std::vector<double> got = ReadAs<double>(actual);
    const std::vector<double> wanted = ReadAs<double>(expected);
    for (size_t i = 0; i < got.size(); ++i) {
      const double slack =
          std::isfinite(wanted[i]) ? 1e-7 + 1e-3 * std::abs(wanted[i]) : 0;
      ASSERT_THAT(got[i], testing::NanSensitiveDoubleNear(wanted[i], slack))
          << "element " << i;
    }
  }
}

absl::Status RunCase(const std::string& backend, const fs::path& folder) {
  SessionOptions options;
  options.backend = backend;
  ABSL_ASSIGN_OR_RETURN(
      const Session session,
      Session::FromFile(folder / "model.onnx", BuiltinBackends(), options));
  const auto is_tensor = [](const ValueSpec& value) {
    return value.type.is_tensor();
  };
  // backend_suite_test.py feeds sequences and optionals. Here they only load.
  if (!std::ranges::all_of(session.inputs(), is_tensor) ||
      !std::ranges::all_of(session.outputs(), is_tensor))
    return absl::OkStatus();

  const fs::path data = folder / "test_data_set_0";
  std::vector<NamedValue> inputs;
  for (const ValueSpec& input : session.inputs()) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor,
                          ReadTensor(data, "input", inputs.size()));
    inputs.push_back({input.name, tensor});
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<Value> outputs, session.Run(inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    SCOPED_TRACE(session.outputs()[i].name);
    ABSL_ASSIGN_OR_RETURN(const Tensor expected, ReadTensor(data, "output", i));
    ExpectClose(outputs[i].tensor(), expected);
  }
  return absl::OkStatus();
}

using NodeCaseTest =
    testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(NodeCaseTest, GivesTheExpectedOutputs) {
  const auto& [backend, name] = GetParam();
  EXPECT_EQ(RunCase(backend, CasesFolder() / name), absl::OkStatus());
}

INSTANTIATE_TEST_SUITE_P(Onnx, NodeCaseTest,
                         testing::Combine(testing::Values("onednn",
                                                          "reference"),
                                          testing::ValuesIn(CaseNames())),
                         [](const auto& info) {
                           return absl::StrCat(std::get<0>(info.param), "_",
                                               std::get<1>(info.param));
                         });

}  // namespace
}  // namespace ortolan
