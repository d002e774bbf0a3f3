#include "backends/onednn/dense.h"

#include <utility>

#include "backends/onednn/blocking.h"
#include "backends/onednn/families.h"
#include "runtime/base/thread_pool.h"
#include "runtime/ops/products.h"

namespace ortolan::onednn {
namespace {

absl::StatusOr<Step> PrepareDense(const DenseOp& op, Panels weights,
                                  const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Shape shape, op.RawShape(context));
  const int64_t rows = NumElements(shape) / weights.columns;
  Epilogue epilogue(op.epilogue, context, shape);
  const size_t scratch_bytes = epilogue.scratch_bytes();
  return Step{
      .run =
          [weights, rows, epilogue = std::move(epilogue),
           blocks = Blocking(rows, weights.depth, weights.columns,
                             context.threads())](RunContext& context) {
            const Epilogue::Run tail = epilogue.Begin(context);
            const Product product{.a = context.input(0).data<float>(),
                                  .a_stride = weights.depth,
                                  .rows = rows,
                                  .b = weights,
                                  .c = tail.raw(),
                                  .c_stride = weights.columns,
                                  .bias = context.has_input(2)
                                              ? context.input(2).data<float>()
                                              : nullptr,
                                  .finish = tail.finish()};
            ParallelFor(blocks.threads(), blocks.count(),
                        [&](int64_t index, int) {
                          const Blocking::Block block = blocks[index];
                          MultiplyBlock(product, block.rows, block.columns);
                          tail.Block(block.rows, block.columns);
                        });
            tail.End(context);
            return absl::OkStatus();
          },
      .scratch_bytes = scratch_bytes,
      .flops = 2.0 * rows * weights.depth * weights.columns};
}

absl::StatusOr<PackedMatrix> PackWeights(const DenseOp& op,
                                         const KernelRequest& request) {
  const Tensor& matrix = *request.constant(1);
  const int64_t depth = matrix.dim(op.transposed ? 1 : 0);
  const int64_t columns = matrix.dim(op.transposed ? 0 : 1);
  const MatrixView view = op.transposed
                              ? MatrixView{matrix.data<float>(), 1, depth}
                              : MatrixView{matrix.data<float>(), columns, 1};
  ABSL_ASSIGN_OR_RETURN(
      PackedMatrix weights,
      PackedMatrix::Pack(view, depth, columns, request.options().threads));
  if (request.options().precision == Precision::kFloat32) return weights;
  return weights.Narrowed(request.options().threads);
}

absl::StatusOr<Kernel> CreateDense(const DenseOp& op,
                                   const KernelRequest& request) {
  if (op.packed->storage == nullptr) {
    ABSL_ASSIGN_OR_RETURN(*op.packed, PackWeights(op, request));
  }
  return Kernel{.prepare =
                    [&op](const PrepareContext& context) {
                      return PrepareDense(op, op.packed->panels, context);
                    },
                .absorbed_inputs = InputMask(1)};
}

}  // namespace

absl::StatusOr<Shape> DenseOp::RawShape(const Operands& operands) const {
  if (takes_matrix && operands.rank(0) != 2)
    return Invalid("input 0 has shape ", ShapeString(operands.shape(0)),
                   ", but must be a matrix");
  const Shape weights =
      transposed ? Permute(operands.shape(1), {1, 0}) : operands.shape(1);
  ABSL_ASSIGN_OR_RETURN(MatMulGeometry geometry,
                        MatMulOp::Geometry(operands.shape(0), weights));
  return std::move(geometry.output);
}

OpPtr DenseOp::WithEpilogue(Formula formula) const {
  DenseOp op = *this;
  op.epilogue = std::move(formula);
  return MakeOp(std::move(op));
}

void AddDenseKernels(KernelTable& table) { table.Add(CreateDense); }

}  // namespace ortolan::onednn
