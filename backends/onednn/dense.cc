#include "backends/onednn/dense.h"

#include <utility>

#include "backends/onednn/families.h"
#include "backends/onednn/product_steps.h"
#include "runtime/ops/products.h"

namespace ortolan::onednn {
namespace {

absl::StatusOr<Step> PrepareDense(const DenseOp& op, Panels weights,
                                  const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const Shape shape, op.RawShape(context));
  return ProductSteps(op, context, shape, weights).Whole();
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
                .absorbed_inputs = InputMask(1),
                .prepare_rows =
                    [&op](const PrepareContext& context) {
                      return ProductSteps(op, context, *op.RawShape(context),
                                          op.packed->panels)
                          .ByRows(context);
                    }};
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
