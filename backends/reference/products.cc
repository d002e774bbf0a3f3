#include "runtime/ops/products.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/reference/families.h"
#include "backends/reference/matrix.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// T is double, or uint64_t for integers, which wrap.
template <typename T>
void MatMul(const MatMulGeometry& g, RunContext& context) {
  const std::vector<T> a = ReadAs<T>(context.input(0));
  const std::vector<T> b = ReadAs<T>(context.input(1));
  std::vector<T> c(context.output(0).size());
  Shape index(g.batch.size());
  T* result = c.data();
  do {
    MultiplyAdd(context, g.m, g.k, g.n,
                a.data() + OffsetOf(index, g.a_strides) * g.m * g.k,
                b.data() + OffsetOf(index, g.b_strides) * g.k * g.n, result);
    result += g.m * g.n;
  } while (NextIndex(g.batch, index));
  WriteFrom(c, context.output(0));
}

absl::Status RunMatMul(const MatMulOp& /*op*/, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const MatMulGeometry geometry,
                        MatMulOp::Geometry(context.shape(0), context.shape(1)));
  (IsInteger(context.type(0)) ? MatMul<uint64_t> : MatMul<double>)(geometry,
                                                                   context);
  return absl::OkStatus();
}

template <typename T>
std::vector<T> ReadMatrix(const Tensor& matrix, bool transpose) {
  std::vector<T> values = ReadAs<T>(matrix);
  if (!transpose) return values;
  const int64_t rows = matrix.dim(0);
  const int64_t columns = matrix.dim(1);
  std::vector<T> transposed(values.size());
  for (int64_t i = 0; i < matrix.size(); ++i)
    transposed[i % columns * rows + i / columns] = values[i];
  return transposed;
}

template <typename T>
void Gemm(const GemmOp& op, const MatMulGeometry& g, T alpha, T beta,
          RunContext& context) {
  const std::vector<T> a = ReadMatrix<T>(context.input(0), op.transpose_a);
  const std::vector<T> b = ReadMatrix<T>(context.input(1), op.transpose_b);
  std::vector<T> y(g.m * g.n);
  MultiplyAdd(context, g.m, g.k, g.n, a.data(), b.data(), y.data());
  for (T& value : y) value *= alpha;
  if (context.has_input(2)) {
    const std::vector<T> c = ReadAs<T>(context.input(2));
    const Shape strides = BroadcastStrides(context.shape(2), g.output);
    for (int64_t i = 0; i < g.m * g.n; ++i)
      y[i] += beta * c[i / g.n * strides[0] + i % g.n * strides[1]];
  }
  WriteFrom(y, context.output(0));
}

bool IsWhole(float value) {
  return std::trunc(value) == value && std::abs(value) < 0x1p62f;
}

absl::Status RunGemm(const GemmOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const MatMulGeometry geometry,
                        op.Geometry(context.shape(0), context.shape(1)));
  if (IsInteger(context.type(0)) && IsWhole(op.alpha) && IsWhole(op.beta)) {
    Gemm<uint64_t>(op, geometry, static_cast<int64_t>(op.alpha),
                   static_cast<int64_t>(op.beta), context);
  } else {
    Gemm<double>(op, geometry, op.alpha, op.beta, context);
  }
  return absl::OkStatus();
}

// Gaussian elimination with partial pivoting, in place.
double Determinant(double* matrix, int64_t n) {
  if (std::any_of(matrix, matrix + n * n,
                  [](double value) { return std::isnan(value); }))
    return NAN;
  double determinant = 1;
  for (int64_t column = 0; column < n; ++column) {
    double* top = matrix + column * n;
    double* pivot = top;
    for (int64_t row = column + 1; row < n; ++row) {
      if (std::abs(matrix[row * n + column]) > std::abs(pivot[column]))
        pivot = matrix + row * n;
    }
    if (pivot != top) {
      std::swap_ranges(top, top + n, pivot);
      determinant = -determinant;
    }
    determinant *= top[column];
    if (top[column] == 0) continue;
    for (int64_t row = column + 1; row < n; ++row) {
      const double factor = matrix[row * n + column] / top[column];
      for (int64_t j = column + 1; j < n; ++j)
        matrix[row * n + j] -= factor * top[j];
    }
  }
  return determinant;
}

absl::Status RunDet(const DetOp& /*op*/, RunContext& context) {
  std::vector<double> x = ReadAs<double>(context.input(0));
  const int64_t n = context.input(0).dim(-1);
  std::vector<double> y(context.output(0).size());
  for (int64_t i = 0; i < std::ssize(y); ++i)
    y[i] = Determinant(x.data() + i * n * n, n);
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

}  // namespace

void AddProductKernels(KernelTable& table) {
  table.Add(RunMatMul);
  table.Add(RunGemm);
  table.Add(RunDet);
}

}  // namespace ortolan::reference
