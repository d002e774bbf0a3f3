#ifndef ORTOLAN_RUNTIME_BACKEND_KERNEL_TABLE_H_
#define ORTOLAN_RUNTIME_BACKEND_KERNEL_TABLE_H_

#include <functional>
#include <map>
#include <typeindex>
#include <vector>

#include "runtime/backend/backend.h"

namespace ortolan {

// A backend's kernels, by the C++ type of their Op.
class KernelTable {
 public:
  // A kernel that takes every such node and has nothing to prepare.
  template <typename OpType>
  void Add(absl::Status (*run)(const OpType&, RunContext&)) {
    AddFactory(typeid(OpType),
               [run](const KernelRequest& request) -> absl::StatusOr<Kernel> {
                 return SimpleKernel(
                     [run, op = request.node().As<OpType>()](
                         RunContext& context) { return run(*op, context); });
               });
  }

  // A function that creates a kernel or refuses. Several for one operator are
  // asked in the order in which they were added.
  template <typename OpType>
  void Add(absl::StatusOr<Kernel> (*create)(const OpType&,
                                            const KernelRequest&)) {
    AddFactory(typeid(OpType), [create](const KernelRequest& request) {
      return create(*request.node().As<OpType>(), request);
    });
  }

  absl::StatusOr<Kernel> Create(const KernelRequest& request) const;

 private:
  using Factory = std::function<absl::StatusOr<Kernel>(const KernelRequest&)>;
  void AddFactory(std::type_index type, Factory factory);

  std::map<std::type_index, std::vector<Factory>> factories_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BACKEND_KERNEL_TABLE_H_
