// Batch normalisation that no rewrite could remove, because its parameters are
// not constant or its input's rank is not known.

#include <cmath>

#include "backends/onednn/families.h"
#include "backends/onednn/rows.h"
#include "runtime/ops/normalization.h"

namespace ortolan::onednn {
namespace {

absl::Status Normalize(float epsilon, RunContext& context) {
  const Tensor& x = context.input(0);
  const int64_t channels = context.input(1).size();
  const int64_t planes = x.dim(0) * channels;
  const int64_t size = x.size() / planes;
  context.ParallelRanges(planes, size, [&](IndexRange range, int) {
    for (int64_t plane = range.begin; plane < range.end; ++plane) {
      const auto parameter = [&](int input) -> double {
        return context.input(input).data<float>()[plane % channels];
      };
      const double factor = parameter(1) / std::sqrt(parameter(4) + epsilon);
      ScaleRow(x.data<float>() + plane * size, static_cast<float>(factor),
               static_cast<float>(parameter(2) - parameter(3) * factor), size,
               context.output(0).mutable_data<float>() + plane * size);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateBatchNorm(const BatchNormOp& op,
                                       const KernelRequest& request) {
  for (int i = 0; i < request.num_inputs(); ++i)
    ABSL_RETURN_IF_ERROR(request.RequireType(i, DataType::kFloat));
  if (op.training || !op.spatial || request.node().outputs.size() > 1)
    return Unsupported("it is in training mode, or not per channel");
  return SimpleKernel(
      [&op](RunContext& context) { return Normalize(op.epsilon, context); });
}

}  // namespace

void AddBatchNormKernels(KernelTable& table) { table.Add(CreateBatchNorm); }

}  // namespace ortolan::onednn
