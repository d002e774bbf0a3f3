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

absl::StatusOr<Kernel> CreateDense(const DenseOp& op,
                                   const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(op.Pack(*request.constant(1), request.options()));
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

absl::StatusOr<Shape> DenseOp::ProductShape(const Shape& x,
                                            const Shape& weights) const {
  if (takes_matrix && x.size() != 2)
    return Invalid("input 0 has shape ", ShapeString(x),
                   ", but must be a matrix");
  ABSL_ASSIGN_OR_RETURN(
      MatMulGeometry geometry,
      MatMulOp::Geometry(x, transposed ? Permute(weights, {1, 0}) : weights));
  return std::move(geometry.output);
}

absl::StatusOr<Shape> DenseOp::RawShape(const Operands& operands) const {
  return ProductShape(operands.shape(0), operands.shape(1));
}

absl::Status DenseOp::Pack(const Tensor& weights,
                           const BackendOptions& options) const {
  if (packed->storage != nullptr) return absl::OkStatus();
  const int64_t depth = weights.dim(transposed ? 1 : 0);
  const int64_t columns = weights.dim(transposed ? 0 : 1);
  const MatrixView view = transposed
                              ? MatrixView{weights.data<float>(), 1, depth}
                              : MatrixView{weights.data<float>(), columns, 1};
  ABSL_ASSIGN_OR_RETURN(
      PackedMatrix plain,
      PackedMatrix::Pack(view, depth, columns, options.threads));
  ABSL_ASSIGN_OR_RETURN(*packed, std::move(plain).ForProducts(options));
  return absl::OkStatus();
}

OpPtr DenseOp::WithEpilogue(Formula formula) const {
  DenseOp op = *this;
  op.epilogue = std::move(formula);
  return MakeOp(std::move(op));
}

void AddDenseKernels(KernelTable& table) {
  table.Add(CreateDense);
  table.Add(CreateDenseGroup);
}

}  // namespace ortolan::onednn
