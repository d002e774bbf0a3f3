#include "runtime/session/setup.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"
#include "runtime/ops/builtin_ops.h"

namespace ortolan {
namespace {

std::string Setting(const std::string& option, const char* variable,
                    const char* fallback) {
  if (!option.empty()) return option;
  const char* text = std::getenv(variable);
  return text != nullptr && *text != '\0' ? text : fallback;
}

absl::StatusOr<BackendOptions> ChooseBackendOptions(
    const SessionOptions& options) {
  const std::string precision =
      Setting(options.precision, "ORTOLAN_PRECISION", "f32");
  if (precision != "f32" && precision != "bf16")
    return Invalid("unknown precision \"", precision,
                   "\"; the known ones are bf16, f32");
  return BackendOptions{.threads = ThreadCount(options),
                        .precision = precision == "bf16" ? Precision::kBfloat16
                                                         : Precision::kFloat32,
                        .fuse = options.optimization == Optimization::kFull};
}

void FixDimensions(const SessionOptions& options,
                   std::vector<ValueSpec>& values) {
  for (ValueSpec& value : values) {
    if (!value.shape) continue;
    for (Dimension& dim : *value.shape) {
      if (dim.size >= 0) continue;
      for (const auto& [sizes, key] :
           {std::pair(&options.dimensions_by_denotation, &dim.denotation),
            std::pair(&options.dimensions_by_name, &dim.name)}) {
        if (const auto found = sizes->find(*key); found != sizes->end())
          dim.size = found->second;
      }
      if (dim.size >= 0) dim.name.clear();
    }
  }
}

}  // namespace

int ThreadCount(const SessionOptions& options) {
  return options.threads > 0 ? std::min(options.threads, kMaxThreads)
                             : DefaultThreadCount();
}

std::string BackendName(const SessionOptions& options) {
  return Setting(options.backend, "ORTOLAN_BACKEND", "onednn");
}

absl::StatusOr<BackendChain> MakeBackends(const BackendRegistry& backends,
                                          const SessionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const BackendOptions backend_options,
                        ChooseBackendOptions(options));
  ABSL_ASSIGN_OR_RETURN(
      std::vector<BackendRegistry::Instance> chain,
      backends.Instantiate(BackendName(options), backend_options));
  return BackendChain(std::move(chain), backend_options);
}

OpRegistry SessionOps(const SessionOptions& options) {
  OpRegistry ops(&BuiltinOps());
  for (const auto& [name, definition] : options.custom_ops.definitions())
    ops.Add(name.first, name.second, definition.parse, definition.signature);
  return ops;
}

void FixDimensions(const SessionOptions& options, GraphSpec& graph) {
  FixDimensions(options, graph.inputs);
  FixDimensions(options, graph.outputs);
}

}  // namespace ortolan
