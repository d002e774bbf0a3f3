#include "runtime/ir/op.h"

namespace ortolan {

absl::Status InferContext::SetOutput(int i, ShapeView shape) {
  if (!has_output(i)) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  output_slot(i) = Tensor(output(i).type(), shape, nullptr);
  return absl::OkStatus();
}

}  // namespace ortolan
