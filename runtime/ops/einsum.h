#ifndef ORTOLAN_RUNTIME_OPS_EINSUM_H_
#define ORTOLAN_RUNTIME_OPS_EINSUM_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// One index of an equation. A stride is zero where the tensor lacks the index
// or broadcasts it.
struct EinsumAxis {
  int64_t size = 1;
  std::array<int64_t, 2> input_strides = {};
  int64_t output_stride = 0;
  // It is not in the output.
  bool summed = true;
};

// An equation of one or two inputs. Longer ones become chains of these.
struct EinsumOp : Op {
  // The output's axes in order, and then the summed ones.
  absl::StatusOr<std::vector<EinsumAxis>> Axes(const Operands& operands) const;
  absl::Status Infer(InferContext& context) const override;

  // Letters, and at most one '.' for the ellipsis.
  std::vector<std::string> inputs;
  std::string output;
};

void RegisterEinsumOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_EINSUM_H_
