// Products whose right-hand side is known only at run time.

#include <algorithm>
#include <utility>

#include "backends/onednn/blocking.h"
#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"
#include "backends/onednn/rows.h"
#include "runtime/base/thread_pool.h"
#include "runtime/ops/products.h"

namespace ortolan::onednn {
namespace {

// A batch of products of row-major matrices.
class BatchedProduct {
 public:
  BatchedProduct(MatMulGeometry geometry, bool transpose_b, int threads)
      : g_(std::move(geometry)),
        transpose_b_(transpose_b),
        count_(NumElements(g_.batch)) {
    // With one right-hand matrix, the left-hand ones are simply more rows.
    if (std::ranges::all_of(g_.b_strides,
                            [](int64_t stride) { return stride == 0; }))
      g_.m *= std::exchange(count_, 1);
    threads_ = UsefulThreads(
        static_cast<double>(count_) * std::max<int64_t>(g_.m, 4) * g_.k * g_.n,
        threads);
    // Each task packs its own columns. Several share a matrix only to occupy
    // the threads.
    const int64_t panels = CeilDiv(g_.n, PanelWidth());
    constexpr int64_t kPackedFloats = 48 << 10;
    const int64_t most_panels = std::max<int64_t>(
        kPackedFloats / std::max<int64_t>(g_.k, 1) / PanelWidth(), 4);
    const int64_t wanted =
        count_ >= 4 * threads_ || count_ % threads_ == 0 ? 1 : threads_;
    column_parts_ = CeilDiv(panels, most_panels);
    if (g_.m >= g_.n) {
      row_parts_ = column_parts_ % wanted == 0 ? 1 : std::min(wanted, g_.m);
    } else {
      column_parts_ = std::min(RoundUp(column_parts_, wanted), panels);
    }
    part_columns_ = CeilDiv(panels, column_parts_) * PanelWidth();
  }

  size_t thread_scratch_bytes() const {
    return PanelsSize(g_.k, part_columns_) * sizeof(float);
  }
  double flops() const { return 2.0 * count_ * g_.m * g_.k * g_.n; }

  void Run(const RunContext& context, const float* a, const float* b,
           float* c) const {
    ParallelFor(
        threads_, count_ * row_parts_ * column_parts_,
        [&](int64_t task, int thread) {
          const int64_t matrix = task / column_parts_ / row_parts_;
          const IndexRange rows =
              SplitEvenly(g_.m, row_parts_, task / column_parts_ % row_parts_);
          const int64_t first = task % column_parts_ * part_columns_;
          const int64_t columns = std::min(part_columns_, g_.n - first);
          if (columns <= 0) return;
          int64_t a_index = 0;
          int64_t b_index = 0;
          int64_t rest = matrix;
          for (size_t axis = g_.batch.size(); axis-- > 0;
               rest /= g_.batch[axis]) {
            a_index += rest % g_.batch[axis] * g_.a_strides[axis];
            b_index += rest % g_.batch[axis] * g_.b_strides[axis];
          }
          MatrixView right =
              transpose_b_ ? MatrixView{b, 1, g_.k} : MatrixView{b, g_.n, 1};
          right.data += b_index * g_.k * g_.n + first * right.column_stride;
          Multiply(a + (a_index * g_.m + rows.begin) * g_.k, rows.size(), right,
                   columns, c + (matrix * g_.m + rows.begin) * g_.n + first,
                   context.thread_scratch<float>(thread));
        });
  }

 private:
  void Multiply(const float* a, int64_t rows, MatrixView b, int64_t columns,
                float* c, float* scratch) const {
    // Packing would cost more than the product.
    if (g_.m == 1) return MultiplyVector(a, b, g_.k, columns, c);
    if (g_.n == 1) return MultiplyVector(b.data, {a, 1, g_.k}, g_.k, rows, c);
    const Product product{.a = a,
                          .a_stride = g_.k,
                          .rows = rows,
                          .b = PackPanels(b, g_.k, columns, scratch),
                          .c = c,
                          .c_stride = g_.n};
    const Blocking blocks(rows, g_.k, columns, 1);
    for (int64_t i = 0; i < blocks.count(); ++i)
      MultiplyBlock(product, blocks[i].rows, blocks[i].columns);
  }

  MatMulGeometry g_;
  bool transpose_b_;
  int64_t count_;
  int threads_;
  int64_t row_parts_ = 1;
  int64_t column_parts_;
  int64_t part_columns_;
};

absl::StatusOr<Kernel> CreateMatMul(const MatMulOp& /*op*/,
                                    const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  return Kernel{.prepare =
                    [](const PrepareContext& context) -> absl::StatusOr<Step> {
    ABSL_ASSIGN_OR_RETURN(
        MatMulGeometry geometry,
        MatMulOp::Geometry(context.shape(0), context.shape(1)));
    const BatchedProduct product(std::move(geometry), false, context.threads());
    return Step{.run =
                    [product](RunContext& context) {
                      product.Run(context, context.input(0).data<float>(),
                                  context.input(1).data<float>(),
                                  context.output(0).mutable_data<float>());
                      return absl::OkStatus();
                    },
                .thread_scratch_bytes = product.thread_scratch_bytes(),
                .flops = product.flops()};
  }};
}

void ScaleAndAdd(const GemmOp& op, const RunContext& context) {
  const Tensor& y = context.output(0);
  const Shape strides = context.has_input(2)
                            ? BroadcastStrides(context.shape(2), y.shape())
                            : Shape{0, 0};
  const float zero = 0;
  const float* c =
      context.has_input(2) ? context.input(2).data<float>() : &zero;
  context.ParallelRanges(y.dim(0), y.dim(1), [&](IndexRange rows, int) {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      float* row = y.mutable_data<float>() + i * y.dim(1);
      for (int64_t j = 0; j < y.dim(1); ++j)
        row[j] =
            op.alpha * row[j] + op.beta * c[i * strides[0] + j * strides[1]];
    }
  });
}

absl::StatusOr<Kernel> CreateGemm(const GemmOp& op,
                                  const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  if (op.transpose_a) return Unsupported("its left operand is transposed");
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(MatMulGeometry geometry,
                              op.Geometry(context.shape(0), context.shape(1)));
        const BatchedProduct product(std::move(geometry), op.transpose_b,
                                     context.threads());
        return Step{.run =
                        [&op, product](RunContext& context) {
                          product.Run(context, context.input(0).data<float>(),
                                      context.input(1).data<float>(),
                                      context.output(0).mutable_data<float>());
                          if (op.alpha != 1 || context.has_input(2))
                            ScaleAndAdd(op, context);
                          return absl::OkStatus();
                        },
                    .thread_scratch_bytes = product.thread_scratch_bytes(),
                    .flops = product.flops()};
      }};
}

}  // namespace

void AddMatMulKernels(KernelTable& table) {
  table.Add(CreateMatMul);
  table.Add(CreateGemm);
}

}  // namespace ortolan::onednn
