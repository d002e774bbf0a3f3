// Checks of one input's shape, with errors that name it. An omitted input
// passes.

#ifndef ORTOLAN_RUNTIME_OPS_OPERAND_CHECKS_H_
#define ORTOLAN_RUNTIME_OPS_OPERAND_CHECKS_H_

#include <cstdint>
#include <string_view>

#include "runtime/ir/op.h"

namespace ortolan {

absl::Status ExpectShape(const Operands& operands, int i, std::string_view name,
                         ShapeView shape);
absl::Status ExpectBroadcast(const Operands& operands, int i,
                             std::string_view name, ShapeView target);
absl::Status ExpectRank(const Operands& operands, int i, std::string_view name,
                        int rank);
absl::Status ExpectMinRank(const Operands& operands, int i,
                           std::string_view name, int rank);
// At any rank.
absl::Status ExpectSize(const Operands& operands, int i, std::string_view name,
                        int64_t size);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_OPERAND_CHECKS_H_
