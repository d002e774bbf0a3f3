#include "runtime/ops/softmax.h"

#include <algorithm>

#include "backends/onednn/families.h"
#include "backends/onednn/rows.h"

namespace ortolan::onednn {
namespace {

constexpr int64_t kCostPerElement = 4;

void SoftmaxOfRows(const RunContext& context, AxisLanes lanes, bool log) {
  context.ParallelRanges(
      lanes.outer, lanes.length * kCostPerElement, [&](IndexRange rows, int) {
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          const float* x = context.input(0).data<float>() + row * lanes.length;
          float* y =
              context.output(0).mutable_data<float>() + row * lanes.length;
          if (log) {
            LogSoftmaxRow(x, lanes.length, y);
          } else {
            ScaleRow(y, 1 / Exponentiate(x, 1, nullptr, lanes.length, y).sum, 0,
                     lanes.length, y);
          }
        }
      });
}

void SoftmaxOfColumns(const RunContext& context, AxisLanes lanes, bool log) {
  constexpr int64_t kWidth = 64;
  const int64_t groups = CeilDiv(lanes.inner, kWidth);
  context.ParallelRanges(
      lanes.outer * groups,
      lanes.length * std::min(kWidth, lanes.inner) * kCostPerElement,
      [&](IndexRange range, int) {
        for (int64_t i = range.begin; i < range.end; ++i) {
          const int64_t column = i % groups * kWidth;
          const int64_t start =
              i / groups * lanes.length * lanes.inner + column;
          SoftmaxColumns(context.input(0).data<float>() + start, lanes.length,
                         lanes.inner, std::min(kWidth, lanes.inner - column),
                         log, context.output(0).mutable_data<float>() + start);
        }
      });
}

absl::StatusOr<Kernel> CreateSoftmax(const SoftmaxOp& op,
                                     const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  return SimpleKernel([&op](RunContext& context) {
    const AxisLanes lanes = op.Lanes(context.shape(0));
    (lanes.inner == 1 ? SoftmaxOfRows : SoftmaxOfColumns)(context, lanes,
                                                          op.log);
    return absl::OkStatus();
  });
}

}  // namespace

void AddSoftmaxKernels(KernelTable& table) { table.Add(CreateSoftmax); }

}  // namespace ortolan::onednn
