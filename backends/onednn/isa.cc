#include "backends/onednn/isa.h"

#include <cstdlib>
#include <string_view>

#include "hwy/targets.h"
#include "oneapi/dnnl/dnnl.h"
#include "runtime/base/status.h"

namespace ortolan::onednn {
namespace {

absl::Status Cap(std::string_view name) {
  if (name.empty()) return absl::OkStatus();
  if (name != "AVX2" && name != "BASELINE")
    return Invalid("ORTOLAN_MAX_ISA is \"", name,
                   "\", but must be AVX2 or BASELINE");
  // A better target has a lower bit.
  hwy::DisableTargets((name == "AVX2" ? HWY_AVX2 : HWY_SSE2) - 1);
  dnnl_set_max_cpu_isa(name == "AVX2" ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyIsaCap() {
  static const absl::Status* const status = [] {
    const char* name = std::getenv("ORTOLAN_MAX_ISA");
    return new absl::Status(Cap(name != nullptr ? name : ""));
  }();
  return *status;
}

}  // namespace ortolan::onednn
