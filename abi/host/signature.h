// Matches a node against the descriptors that share its operator's name.

#ifndef ORTOLAN_ABI_HOST_SIGNATURE_H_
#define ORTOLAN_ABI_HOST_SIGNATURE_H_

#include <optional>
#include <vector>

#include "abi/host/descriptor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/tensor/value.h"

namespace ortolan {

// A node's arguments. An omitted one is empty.
struct NodeTypes {
  int opset = 1;
  std::vector<std::optional<ValueType>> inputs;
  // As the model declares them, and unknown where it does not.
  std::vector<std::optional<ValueType>> outputs;
};

// An error says what the node has and what the descriptor takes.
absl::Status CheckNode(const Descriptor& descriptor, const NodeTypes& node);

// Orders the descriptors that accept a node; the greatest is the one to use. It
// is the newest, then one whose outputs are as declared, then the most
// specific.
bool FitsWorse(const Descriptor& a, const Descriptor& b, const NodeTypes& node);

// The element type of each output of a node that has passed CheckNode, and
// undefined for an omitted one. `inferred` has what the descriptor's shape
// function said, or is empty if it has not been asked.
absl::StatusOr<std::vector<DataType>> OutputTypes(
    const Descriptor& descriptor, const NodeTypes& node,
    absl::Span<const DataType> inferred);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_SIGNATURE_H_
