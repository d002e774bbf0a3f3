#include <algorithm>
#include <memory>
#include <utility>

#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"
#include "backends/onednn/quantized/block_gemm.h"
#include "backends/onednn/quantized/product_split.h"

namespace ortolan::onednn {
namespace {

using enum MatMulNBitsOp::Input;

// What a thread keeps in the second-level cache.
constexpr int64_t kCachedBytes = 192 << 10;

const float* BiasOf(const Operands& operands) {
  return operands.has_input(kBias) ? operands.input(kBias).data<float>()
                                   : nullptr;
}

// Unpacks the weights in registers, for every block of rows anew.
Step PrepareDirect(const BlockWeights& weights, int64_t rows, bool as_int8,
                   const ProductSplit& split) {
  const int64_t block_rows =
      RoundUp(std::max<int64_t>(kCachedBytes / weights.padded_depth(), 1), 64);
  const auto run = [&weights, rows, as_int8, split,
                    block_rows](RunContext& context) {
    const BlockInput input(weights, rows, as_int8, context.scratch());
    context.ParallelRanges(rows, weights.depth, [&](IndexRange part, int) {
      input.Fill(context.input(kA).data<float>(), part);
    });
    context.ParallelFor(split.parts(), [&](int64_t part, int) {
      const IndexRange part_rows = split.rows(part);
      for (int64_t first = part_rows.begin; first < part_rows.end;
           first += block_rows) {
        MultiplyByBlocks(input, weights, BiasOf(context),
                         {first, std::min(first + block_rows, part_rows.end)},
                         split.columns(part),
                         context.output(0).mutable_data<float>());
      }
    });
    return absl::OkStatus();
  };
  return {.run = run,
          .scratch_bytes = BlockInput::Bytes(weights, rows, as_int8)};
}

// Dequantises a strip of columns at a time, for the float product.
Step PrepareDequantized(const BlockWeights& weights, int64_t column_unit,
                        const ProductSplit& split) {
  const int64_t strip =
      std::max<int64_t>(
          kCachedBytes / (weights.depth * sizeof(float)) / column_unit, 1) *
      column_unit;
  const auto run = [&weights, split, strip](RunContext& context) {
    context.ParallelFor(split.parts(), [&](int64_t part, int thread) {
      const IndexRange columns = split.columns(part);
      const float* bias = BiasOf(context);
      float* panels = context.thread_scratch<float>(thread);
      for (int64_t first = columns.begin; first < columns.end; first += strip) {
        const int64_t width = std::min(strip, columns.end - first);
        if (width % PanelWidth() != 0)
          std::fill_n(panels, PanelsSize(weights.depth, width), 0);
        DequantizePanels(weights, {first, first + width}, PanelWidth(), panels);
        const Product product = {
            .a = context.input(kA).data<float>(),
            .a_stride = weights.depth,
            .rows = split.rows(part).end,
            .b = {panels, weights.depth, width},
            .c = context.output(0).mutable_data<float>() + first,
            .c_stride = weights.columns,
            .bias = bias == nullptr ? nullptr : bias + first};
        MultiplyBlock(product, split.rows(part), {0, width});
      }
    });
    return absl::OkStatus();
  };
  return {.run = run,
          .thread_scratch_bytes =
              PanelsSize(weights.depth, std::min(strip, weights.columns)) *
              sizeof(float)};
}

Step Prepare(const MatMulNBitsOp& op, const BlockWeights& weights,
             const PrepareContext& context) {
  constexpr int64_t kMostDirectFloatRows = 3;
  const int64_t rows = context.input(kA).size() / op.depth;
  const bool direct = op.allow_int8 || rows <= kMostDirectFloatRows;
  const int64_t column_unit =
      direct ? BlockPanelWidth() : std::max(BlockPanelWidth(), PanelWidth());
  const double work = 1.0 * rows * op.depth * op.columns;
  const ProductSplit split(rows, op.columns, column_unit, work,
                           context.threads());
  Step step = direct ? PrepareDirect(weights, rows, op.allow_int8, split)
                     : PrepareDequantized(weights, column_unit, split);
  step.flops = 2 * work;
  return step;
}

absl::StatusOr<Kernel> CreateMatMulNBits(const MatMulNBitsOp& op,
                                         const KernelRequest& request) {
  const Tensor* weights = request.constant(kWeights);
  const Tensor* scales = request.constant(kScales);
  const Tensor* zeros = request.constant(kZeros);
  if (weights == nullptr || scales == nullptr ||
      (request.has_input(kZeros) && zeros == nullptr))
    return Unsupported("the weights are not constant");
  if (request.has_input(kGroups))
    return Unsupported("g_idx reorders the blocks");
  ABSL_RETURN_IF_ERROR(op.CheckWeights(*weights, *scales, zeros));
  ABSL_ASSIGN_OR_RETURN(BlockWeights packed,
                        BlockWeights::Pack(op, *weights, *scales, zeros,
                                           request.options().threads));
  return Kernel{
      .prepare =
          [&op, packed = std::make_shared<const BlockWeights>(
                    std::move(packed))](const PrepareContext& context) {
            return Prepare(op, *packed, context);
          },
      .absorbed_inputs = InputMask(kWeights, kScales) |
                         (zeros != nullptr ? InputMask(kZeros) : 0)};
}

}  // namespace

void AddMatMulNBitsKernels(KernelTable& table) { table.Add(CreateMatMulNBits); }

}  // namespace ortolan::onednn
