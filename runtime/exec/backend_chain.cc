#include "runtime/exec/backend_chain.h"

namespace ortolan {

absl::StatusOr<ChosenKernel> BackendChain::Choose(const Graph& graph,
                                                  const Node& node) const {
  ChosenKernel chosen;
  if (node.op->traits().view) return chosen;
  if (const auto* op = node.As<SelfContainedOp>()) {
    chosen.backend = op->provider();
    ABSL_ASSIGN_OR_RETURN(chosen.kernel,
                          CatchExceptions([&] { return op->CreateKernel(); }));
    return chosen;
  }
  const KernelRequest request(graph, node, options_);
  for (const BackendRegistry::Instance& instance : backends_) {
    absl::StatusOr<Kernel> kernel = CatchExceptions(
        [&] { return instance.backend->CreateKernel(request); });
    if (kernel.ok()) {
      chosen.kernel = *std::move(kernel);
      chosen.backend = instance.name;
      return chosen;
    }
    if (!absl::IsUnimplemented(kernel.status())) return kernel.status();
    absl::StrAppend(&chosen.fallback_reason,
                    chosen.fallback_reason.empty() ? "" : "; ", instance.name,
                    ": ", kernel.status().message());
  }
  return Unsupported("no backend takes it: ", chosen.fallback_reason);
}

}  // namespace ortolan
