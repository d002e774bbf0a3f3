#include "backends/onednn/channels_last_reshape.h"

#include <algorithm>
#include <optional>

#include "backends/onednn/strided_copy.h"
#include "runtime/ops/channel_order.h"

namespace ortolan::onednn {
namespace {

bool KeepsOrder(const Operands& operands) {
  const Tensor& x = operands.input(0);
  const Tensor& y = operands.output(0);
  return x.dim(0) == y.dim(0) && x.dim(-1) == y.dim(-1);
}

void CopyRows(const RunContext& context, IndexRange rows) {
  const int64_t width = context.output(0).dim(-1);
  std::copy_n(context.input(0).data<float>() + rows.begin * width,
              rows.size() * width,
              context.output(0).mutable_data<float>() + rows.begin * width);
}

StridedCopy Transposition(const Shape& shape, const Shape& permutation) {
  return {Permute(shape, permutation),
          Permute(ContiguousStrides(shape), permutation), sizeof(float)};
}

Step Prepare(const PrepareContext& context) {
  const Tensor& y = context.output(0);
  if (KeepsOrder(context)) {
    return {.run = [rows = y.size() / y.dim(-1),
                    width = y.dim(-1)](RunContext& context) {
      context.ParallelRanges(
          rows, CopyCost(width * sizeof(float)),
          [&](IndexRange range, int) { CopyRows(context, range); });
      return absl::OkStatus();
    }};
  }
  const StridedCopy first =
      Transposition(context.shape(0), ToChannelsFirst(context.rank(0)));
  const StridedCopy second = Transposition(
      Permute(y.shape(), ToChannelsFirst(y.rank())), ToChannelsLast(y.rank()));
  return {.run =
              [first, second](RunContext& context) {
                first.Run(context.input(0).data(), context.scratch(), context);
                second.Run(context.scratch(), context.output(0).mutable_data(),
                           context);
                return absl::OkStatus();
              },
          .scratch_bytes = y.byte_size()};
}

absl::Status ExpectAxes(const Shape& shape, int rank) {
  if (std::ssize(shape) == rank) return absl::OkStatus();
  return Invalid("a permutation of ", rank, " axes does not suit shape ",
                 ShapeString(shape));
}

}  // namespace

absl::Status ChannelsLastReshapeOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectAxes(context.shape(0), input_rank));
  const Value x =
      Tensor(DataType::kFloat,
             Permute(context.shape(0), ToChannelsFirst(input_rank)), nullptr);
  Value y = Tensor(DataType::kFloat, {}, nullptr);
  const Value* const inputs[] = {&x, &context.input_value(1)};
  Value* const outputs[] = {&y};
  InferContext inner(inputs, outputs);
  ABSL_RETURN_IF_ERROR(reshape.Infer(inner));
  ABSL_RETURN_IF_ERROR(ExpectAxes(y.tensor().shape(), output_rank));
  return context.SetOutput(
      0, Permute(y.tensor().shape(), ToChannelsLast(output_rank)));
}

absl::StatusOr<Kernel> CreateChannelsLastReshape(
    const ChannelsLastReshapeOp& /*op*/, const KernelRequest& /*request*/) {
  return Kernel{
      .prepare = Prepare,
      .prepare_rows =
          [](const PrepareContext& context) -> std::optional<RowStep> {
        if (!KeepsOrder(context)) return std::nullopt;
        return RowStep{.run = CopyRows, .row_inputs = InputMask(0)};
      }};
}

}  // namespace ortolan::onednn
