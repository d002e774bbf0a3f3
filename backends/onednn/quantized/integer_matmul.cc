#include <memory>
#include <utility>

#include "backends/onednn/families.h"
#include "backends/onednn/quantized/integer_product.h"

namespace ortolan::onednn {
namespace {

using enum IntegerProductOp::Input;

ByteMatrix MatrixOf(const Tensor& weights, int64_t index, int64_t depth,
                    int64_t columns) {
  return {.data = weights.data<uint8_t>() + index * depth * columns,
          .type = weights.type(),
          .depth = depth,
          .columns = columns,
          .depth_stride = columns};
}

// Runs the product as a series of smaller ones, whose rows all have the same
// weights and parameters. Normally there is just one.
class MatMulStep {
 public:
  // `constant` is null if the weights are an input.
  static absl::StatusOr<Step> Prepare(const IntegerMatMulOp& op,
                                      const IntegerWeights* constant,
                                      const PrepareContext& context) {
    ABSL_ASSIGN_OR_RETURN(
        const MatMulGeometry geometry,
        MatMulOp::Geometry(context.shape(kX), context.shape(kW)));
    if (NumElements(geometry.output) == 0)
      return Step{.run = [](RunContext&) { return absl::OkStatus(); }};
    // Over [batch..., m, n]. x's count rows, and w's whole matrices.
    Strides strides;
    for (int64_t stride : geometry.a_strides)
      strides[kX].push_back(stride * geometry.m);
    strides[kX].insert(strides[kX].end(), {1, 0});
    strides[kW] = geometry.b_strides;
    strides[kW].insert(strides[kW].end(), {0, 0});
    for (int i = 0; i < kInputCount; ++i) {
      if (i == kX || i == kW) continue;
      ABSL_ASSIGN_OR_RETURN(
          strides[i], IntegerMatMulOp::ParameterStrides(geometry, context, i));
    }
    Shape series = geometry.batch;
    series.push_back(geometry.m);
    int64_t rows = 1;
    const auto joins_rows = [&](size_t axis) {
      for (int i = 0; i < kInputCount; ++i) {
        if (series[axis] > 1 && strides[i][axis] != (i == kX ? rows : 0))
          return false;
      }
      return true;
    };
    for (; !series.empty() && joins_rows(series.size() - 1); series.pop_back())
      rows *= series.back();

    MatMulStep self(op, constant, geometry, std::move(strides),
                    std::move(series), rows, context.threads());
    Step step = {.scratch_bytes = EpilogueBytes(geometry.n),
                 .thread_scratch_bytes =
                     IntegerScratchBytes(self.blocks_.block_rows(), geometry.k),
                 .flops = 2.0 * NumElements(geometry.output) * geometry.k};
    if (constant == nullptr) {
      ABSL_ASSIGN_OR_RETURN(self.variable_,
                            IntegerWeights::Reserve(geometry.k, geometry.n));
      step.retained_bytes = geometry.k * geometry.n;
    }
    step.run = std::move(self);
    return step;
  }

  absl::Status operator()(RunContext& context) {
    const IntegerWeights& weights =
        constant_ != nullptr ? *constant_ : *variable_;
    int64_t packed = -1;
    int64_t y_first = 0;
    Shape index(series_.size());
    do {
      ColumnParameters parameters;
      for (int i = 0; i < kInputCount; ++i)
        parameters[i] = {
            OffsetOf(index, ShapeView(strides_[i]).first(index.size())),
            strides_[i].back()};
      if (constant_ == nullptr &&
          std::exchange(packed, parameters[kW].first) != parameters[kW].first) {
        variable_->Repack(MatrixOf(context.input(kW), packed, depth_, columns_),
                          context.threads());
      }
      const SumEpilogue epilogue =
          MakeEpilogue(op_, context, parameters,
                       absl::MakeSpan(weights.column_sums(), columns_), depth_,
                       y_first, context.scratch());
      const uint8_t* x =
          context.input(kX).data<uint8_t>() + parameters[kX].first * depth_;
      blocks_.Run([&](IndexRange rows, IndexRange columns, int thread) {
        MultiplyIntegers(
            {x + rows.begin * depth_, depth_, SignFlip(context.type(kX)), rows},
            weights, columns, epilogue, context.thread_scratch(thread));
      });
      y_first += rows_ * columns_;
    } while (NextIndex(series_, index));
    return absl::OkStatus();
  }

 private:
  using Strides = std::array<Shape, kInputCount>;

  MatMulStep(const IntegerMatMulOp& op, const IntegerWeights* constant,
             const MatMulGeometry& geometry, Strides strides, Shape series,
             int64_t rows, int threads)
      : op_(op),
        constant_(constant),
        strides_(std::move(strides)),
        series_(std::move(series)),
        rows_(rows),
        depth_(geometry.k),
        columns_(geometry.n),
        blocks_(rows, geometry.n, geometry.k, 1, threads) {}

  const IntegerMatMulOp& op_;
  const IntegerWeights* constant_;
  std::optional<IntegerWeights> variable_;
  Strides strides_;
  Shape series_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  IntegerBlocks blocks_;
};

absl::StatusOr<Kernel> CreateIntegerMatMul(const IntegerMatMulOp& op,
                                           const KernelRequest& request) {
  std::shared_ptr<const IntegerWeights> constant;
  if (const Tensor* w = request.constant(kW);
      w != nullptr && w->rank() == 2 && w->size() > 0) {
    ABSL_ASSIGN_OR_RETURN(
        IntegerWeights packed,
        IntegerWeights::Pack(MatrixOf(*w, 0, w->dim(0), w->dim(1)),
                             request.options().threads));
    constant = std::make_shared<const IntegerWeights>(std::move(packed));
  }
  return Kernel{.prepare =
                    [&op, constant](const PrepareContext& context) {
                      return MatMulStep::Prepare(op, constant.get(), context);
                    },
                .absorbed_inputs = constant != nullptr ? InputMask(kW) : 0};
}

}  // namespace

void AddIntegerMatMulKernels(KernelTable& table) {
  table.Add(CreateIntegerMatMul);
}

}  // namespace ortolan::onednn
