#include "abi/host/register.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "abi/host/testing/matchers.h"
#include "abi/host/testing/test_op.h"
#include "absl/status/status_matchers.h"
#include "backends/builtin_backends.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ortolan::test_ops {
namespace {

using ::absl_testing::IsOk;
using ::testing::AllOf;

constexpr char kLifetimeLibrary[] = "abi/host/liblifetime_library.so";

absl::StatusOr<Session> Load(const std::string& graph,
                             const SessionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(
      ModelSpec model,
      LoadModelText(R"(<ir_version: 10, opset_import: ["" : 20, "test" : 1]>)" +
                    graph));
  return Session::FromSpec(std::move(model), BuiltinBackends(), options);
}

absl::Status Register(RegisterCustomOpsFn function, SessionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const CustomOpLibrary library,
                        CustomOpLibrary::FromFunction(function));
  return library.AddTo(options);
}

absl::Status RegisterOps(std::vector<const OrtCustomOp*> ops,
                         SessionOptions& options) {
  static std::vector<const OrtCustomOp*> pending;
  pending = std::move(ops);
  return Register(
      [](OrtSessionOptions* target, const OrtApiBase* base) {
        const OrtApi* api = base->GetApi(ORT_API_VERSION);
        OrtCustomOpDomain* domain = nullptr;
        OrtStatus* status = api->CreateCustomOpDomain("test", &domain);
        // Operators that come after the domain is added count too.
        if (status == nullptr) status = api->AddCustomOpDomain(target, domain);
        for (const OrtCustomOp* op : pending) {
          if (status == nullptr) status = api->CustomOpDomain_Add(domain, op);
        }
        api->ReleaseCustomOpDomain(domain);
        return status;
      },
      options);
}

TEST(RegisterTest, KernelsAreDestroyedBeforeTheirLibraryIsUnloaded) {
  unsetenv("EVENTS");
  std::optional<SessionOptions> options(std::in_place);
  ASSERT_THAT(RegisterCustomOpsLibrary(kLifetimeLibrary, *options), IsOk());
  ASSERT_THAT(RegisterCustomOpsLibrary(kLifetimeLibrary, *options), IsOk());
  {
    const auto session =
        Load("g () => (a, b) { a = test.Op()  b = test.Op() }", *options);
    ASSERT_THAT(session, IsOk());
    options.reset();
    EXPECT_THAT(session->Run({}), AllOf(FailsWith(kLifetimeLibrary),
                                        FailsWith("did not set output 0")));
    EXPECT_STREQ(std::getenv("EVENTS"), "create;create;");
  }
  EXPECT_STREQ(std::getenv("EVENTS"), "create;create;destroy;destroy;unload;");
}

TEST(RegisterTest, RefusesFilesThatAreNoCustomOpLibrary) {
  const std::string folder = ::testing::TempDir();
  std::ofstream(folder + "/text.so") << "not a library";
  std::ofstream(folder + "/cut.so") << std::ifstream(kLifetimeLibrary).rdbuf();
  std::filesystem::resize_file(folder + "/cut.so", 2000);
  for (const auto& [path, message] :
       {std::pair<std::string, std::string>{folder + "/absent.so",
                                            "no such file"},
        {"libabsent.so", "cannot open"},
        {"", "the path is empty"},
        {folder, "not a regular file"},
        {folder + "/text.so", "too short"},
        {folder + "/cut.so", "cut off after 2000 bytes"},
        {"libm.so.6", "does not export the C function RegisterCustomOps"}}) {
    SessionOptions options;
    EXPECT_THAT(RegisterCustomOpsLibrary(path, options),
                AllOf(FailsWith('"' + path + '"'), FailsWith(message)));
  }
}

TEST(RegisterTest, ReportsARegistrationThatGoesWrong) {
  const std::pair<RegisterCustomOpsFn, std::string> cases[] = {
      {[](OrtSessionOptions*, const OrtApiBase* base) {
         return base->GetApi(99)->CreateStatus(ORT_OK, "unchecked");
       },
       "asks for API version 99, but 1 to 31 are supported"},
      {[](OrtSessionOptions*, const OrtApiBase* base) {
         return base->GetApi(1)->CreateStatus(ORT_FAIL, "no licence");
       },
       "no licence"},
      {[](OrtSessionOptions*, const OrtApiBase*) -> OrtStatus* {
         throw std::runtime_error("oops");
       },
       "threw: oops"},
  };
  for (const auto& [function, message] : cases) {
    SessionOptions options;
    EXPECT_THAT(Register(function, options), FailsWith(message));
  }
}

TEST(RegisterTest, OneBadDescriptorLeavesNothingRegistered) {
  const TestOp good;
  const TestOp bad({.name = "Bad", .inputs = {{27}}});
  SessionOptions options;
  EXPECT_THAT(RegisterOps({&good, &bad}, options),
              FailsWith(R"(domain "test": operator "Bad": input 0)"));
  EXPECT_THAT(RegisterOps({&good, nullptr}, options),
              FailsWith("null descriptor"));
  EXPECT_TRUE(options.custom_ops.definitions().empty());
}

TEST(RegisterTest, OverloadsAddUpAcrossRegistrationsButMayNotRepeat) {
  const TestOp of_float;
  const TestOp of_integer({.inputs = {{kInt64}}});
  SessionOptions options;
  EXPECT_THAT(RegisterOps({&of_float, &of_float}, options),
              FailsWith("duplicates (float) -> (float)"));
  ASSERT_THAT(RegisterOps({&of_float}, options), IsOk());
  ASSERT_THAT(RegisterOps({&of_integer}, options), IsOk());
  EXPECT_THAT(RegisterOps({&of_float}, options), FailsWith("duplicates"));
  EXPECT_THAT(Load("g (double[1] x) => (y) { y = test.Op(x) }", options),
              AllOf(FailsWith("double, but float is required"),
                    FailsWith("double, but int64 is required")));
}

}  // namespace
}  // namespace ortolan::test_ops
