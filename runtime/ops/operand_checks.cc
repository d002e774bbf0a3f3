#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

absl::Status Mismatch(const Operands& operands, int i, std::string_view name,
                      std::string_view rule) {
  return Invalid("input ", i, " (", name, ") has shape ",
                 ShapeString(operands.shape(i)), ", but must ", rule);
}

}  // namespace

absl::Status ExpectShape(const Operands& operands, int i, std::string_view name,
                         ShapeView shape) {
  if (!operands.has_input(i) || ShapeView(operands.shape(i)) == shape)
    return absl::OkStatus();
  return Mismatch(operands, i, name, absl::StrCat("be ", ShapeString(shape)));
}

absl::Status ExpectBroadcast(const Operands& operands, int i,
                             std::string_view name, ShapeView target) {
  if (!operands.has_input(i) || BroadcastsTo(operands.shape(i), target))
    return absl::OkStatus();
  return Mismatch(operands, i, name,
                  absl::StrCat("broadcast to ", ShapeString(target)));
}

absl::Status ExpectRank(const Operands& operands, int i, std::string_view name,
                        int rank) {
  if (!operands.has_input(i) || operands.rank(i) == rank)
    return absl::OkStatus();
  return Mismatch(operands, i, name, absl::StrCat("have rank ", rank));
}

absl::Status ExpectMinRank(const Operands& operands, int i,
                           std::string_view name, int rank) {
  if (!operands.has_input(i) || operands.rank(i) >= rank)
    return absl::OkStatus();
  return Mismatch(operands, i, name,
                  absl::StrCat("have rank ", rank, " or more"));
}

absl::Status ExpectSize(const Operands& operands, int i, std::string_view name,
                        int64_t size) {
  if (!operands.has_input(i) || operands.input(i).size() == size)
    return absl::OkStatus();
  return Mismatch(
      operands, i, name,
      absl::StrCat("have ", size, size == 1 ? " element" : " elements"));
}

}  // namespace ortolan
