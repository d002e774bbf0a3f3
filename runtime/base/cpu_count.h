// How many processors this process may really use.

#ifndef ORTOLAN_RUNTIME_BASE_CPU_COUNT_H_
#define ORTOLAN_RUNTIME_BASE_CPU_COUNT_H_

#include <optional>
#include <string>

namespace ortolan {

// The physical cores in the CPU mask. Siblings share their arithmetic units, so
// a thread on each would gain nothing.
int CoresInMask();

// The CPU quota of the process's control group and its ancestors, rounded up to
// whole processors. `root` stands for "/".
std::optional<int> CpuQuota(const std::string& root = "");

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_CPU_COUNT_H_
