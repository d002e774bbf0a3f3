#include "runtime/exec/chrome_trace.h"

#include <fstream>
#include <string>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"

namespace ortolan {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::testing::HasSubstr;

TEST(ChromeTraceTest, WritesAnyNameAsJson) {
  ChromeTrace trace(testing::TempDir() + "names");
  const int64_t start = ChromeTrace::Now();
  trace.AddRun(start, {{.node = "a\"\n\xff",
                        .op_type = "Relu",
                        .start_ns = start,
                        .duration_ns = 7000}});
  const std::string path = trace.Finish().value();

  const nlohmann::json events = nlohmann::json::parse(std::ifstream(path));
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0]["name"], "model_run");
  EXPECT_EQ(events[1]["name"], "a\"\n\uFFFD_kernel_time");
  EXPECT_EQ(events[1]["dur"], 7);
  EXPECT_EQ(events[1]["args"]["op_name"], "Relu");
  EXPECT_THAT(trace.Finish(), IsOkAndHolds(path));
}

TEST(ChromeTraceTest, TracesThatBeginTogetherKeepTheirOwnFiles) {
  ChromeTrace first(testing::TempDir() + "same");
  ChromeTrace second(testing::TempDir() + "same");
  EXPECT_NE(first.Finish().value(), second.Finish().value());
}

TEST(ChromeTraceTest, NamesAFileThatCannotBeWritten) {
  ChromeTrace trace(testing::TempDir() + "missing/profile");
  EXPECT_THAT(trace.Finish().status().message(), HasSubstr("missing/profile"));
}

}  // namespace
}  // namespace ortolan
