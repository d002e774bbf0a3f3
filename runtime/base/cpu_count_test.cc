#include "runtime/base/cpu_count.h"

#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "gtest/gtest.h"

namespace ortolan {
namespace {

std::optional<int> QuotaOf(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "/root";
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  }
  return CpuQuota(root);
}

TEST(CpuQuotaTest, TakesTheLeastUpTheHierarchyAndRoundsUp) {
  EXPECT_EQ(QuotaOf({{"proc/self/cgroup", "0::/pod/app"},
                     {"sys/fs/cgroup/pod/app/cpu.max", "max 100000"},
                     {"sys/fs/cgroup/pod/cpu.max", "250000 100000"},
                     {"sys/fs/cgroup/cpu.max", "800000 100000"}}),
            3);
}

TEST(CpuQuotaTest, ReadsVersionOneAsAContainerSeesIt) {
  EXPECT_EQ(
      QuotaOf({{"proc/self/cgroup", "5:memory:/x\n4:cpu,cpuacct:/docker/abc"},
               {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000"},
               {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
      1);
}

TEST(CpuQuotaTest, IsEmptyWithoutALimit) {
  EXPECT_EQ(QuotaOf({{"proc/self/cgroup", "0::/"},
                     {"sys/fs/cgroup/cpu.max", "max 100000"}}),
            std::nullopt);
  EXPECT_EQ(QuotaOf({}), std::nullopt);
}

TEST(CoresInMaskTest, FollowsTheMask) {
  std::jthread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(CoresInMask(), 1);
  }).join();
}

}  // namespace
}  // namespace ortolan
