#include "runtime/base/cpu_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <set>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/base/arithmetic.h"

namespace ortolan {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Reads "<quota> <period>". No quota is spelt "max" or "-1".
std::optional<int> ParseQuota(const std::string& text) {
  const std::pair<std::string, std::string> fields = absl::StrSplit(text, ' ');
  int64_t quota = 0;
  int64_t period = 0;
  if (!absl::SimpleAtoi(fields.first, &quota) ||
      !absl::SimpleAtoi(fields.second, &period) || quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return std::min<int64_t>(CeilDiv(quota, period), CPU_SETSIZE);
}

std::optional<int> GroupQuota(const std::string& root, const std::string& group,
                              bool unified) {
  if (unified)
    return ParseQuota(
        FirstLine(absl::StrCat(root, "/sys/fs/cgroup", group, "/cpu.max")));
  const std::string folder = absl::StrCat(root, "/sys/fs/cgroup/cpu", group);
  return ParseQuota(absl::StrCat(FirstLine(folder + "/cpu.cfs_quota_us"), " ",
                                 FirstLine(folder + "/cpu.cfs_period_us")));
}

}  // namespace

int CoresInMask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0)
    return std::max<int>(1, sysconf(_SC_NPROCESSORS_ONLN));
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    const std::string siblings = FirstLine(absl::StrCat(
        "/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"));
    cores.insert(siblings.empty() ? absl::StrCat(cpu) : siblings);
  }
  return std::max<int>(1, cores.size());
}

std::optional<int> CpuQuota(const std::string& root) {
  std::optional<int> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!unified && !absl::c_linear_search(controllers, "cpu")) continue;
    for (std::string group = fields[2];; group.resize(group.rfind('/'))) {
      if (const std::optional<int> quota = GroupQuota(root, group, unified))
        least = std::min(*quota, least.value_or(*quota));
      if (group.find('/') == std::string::npos) break;
    }
  }
  return least;
}

}  // namespace ortolan
