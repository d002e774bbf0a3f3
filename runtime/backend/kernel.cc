#include "runtime/backend/kernel.h"

#include <algorithm>
#include <utility>

#include "runtime/base/thread_pool.h"

namespace ortolan {

void RunContext::ParallelFor(int64_t tasks,
                             absl::FunctionRef<void(int64_t, int)> body) const {
  ortolan::ParallelFor(threads(), tasks, body);
}

void RunContext::ParallelRanges(
    int64_t count, int64_t item_cost,
    absl::FunctionRef<void(IndexRange, int)> body) const {
  // Handing over less than this costs more than it saves.
  constexpr int64_t kLeastCostPerThread = 8192;
  if (count <= 0) return;
  const int64_t parts = std::min<int64_t>(
      {threads(), count,
       SaturatingMul(count, item_cost) / kLeastCostPerThread});
  if (parts <= 1) return body({0, count}, 0);
  ParallelFor(parts, [&](int64_t part, int thread) {
    body(SplitEvenly(count, parts, part), thread);
  });
}

absl::StatusOr<Tensor> RunContext::AllocateOutput(int i, ShapeView shape) {
  // The executor has put the caller's own tensor there.
  if (has_output(i) && output(i).data() != nullptr &&
      shape == output(i).shape())
    return output(i);
  // An omitted output has no type, so it gets room for the widest.
  ABSL_ASSIGN_OR_RETURN(
      Tensor tensor,
      Tensor::Allocate(has_output(i) ? output(i).type() : DataType::kComplex128,
                       shape));
  if (has_output(i)) output_slot(i) = tensor;
  return tensor;
}

absl::Status RunContext::SetOutput(int i, const Value& value) {
  if (!has_output(i)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(output_slot(i), value.Retain());
  return absl::OkStatus();
}

Kernel SimpleKernel(std::function<absl::Status(RunContext&)> run) {
  auto shared = std::make_shared<const decltype(run)>(std::move(run));
  return {.prepare = [shared](const PrepareContext&) -> absl::StatusOr<Step> {
    return Step{.run = std::cref(*shared)};
  }};
}

}  // namespace ortolan
