// One of the backend's kernels, run for a node of another runtime.

#ifndef ORTOLAN_ABI_PLUGIN_LENT_KERNEL_H_
#define ORTOLAN_ABI_PLUGIN_LENT_KERNEL_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "abi/host/node_session.h"
#include "abi/plugin/host.h"
#include "absl/status/statusor.h"
#include "runtime/session/session.h"

namespace ortolan::plugin {

// For a standard operator that treats the rows of its first input apart. Output
// 0 has that input's shape, and any others hold one float for each row. Large
// inputs are cut between rows and shared among the host's own threads, so its
// thread settings hold and no second pool competes with it.
class LentKernel {
 public:
  // Rows are made of the axes from `row_axis` on, or are single elements.
  static absl::StatusOr<LentKernel> Create(Host host, NodeSpec node,
                                           const NodeArguments& arguments,
                                           std::optional<int64_t> row_axis);

  // Safe from many threads at once.
  absl::Status Compute(OrtKernelContext* context) const;

  const Host& host() const { return host_; }

 private:
  LentKernel(Host host, Session session, NodeArguments arguments,
             std::optional<int64_t> row_axis)
      : host_(host),
        session_(std::move(session)),
        arguments_(std::move(arguments)),
        row_axis_(row_axis) {}

  Host host_;
  Session session_;
  NodeArguments arguments_;
  std::optional<int64_t> row_axis_;
};

}  // namespace ortolan::plugin

#endif  // ORTOLAN_ABI_PLUGIN_LENT_KERNEL_H_
