// Linear models, support vector machines, and the distances that nearest
// neighbours need.

#ifndef ORTOLAN_RUNTIME_OPS_ML_LINEAR_MODELS_H_
#define ORTOLAN_RUNTIME_OPS_ML_LINEAR_MODELS_H_

#include <cstdint>
#include <vector>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"
#include "runtime/ops/ml/scoring.h"

namespace ortolan {

// LinearClassifier, LinearRegressor, and machines without support vectors. The
// input is float.
struct LinearModelOp : Op {
  absl::Status Infer(InferContext& context) const override;

  int64_t features = 0;
  // [scoring.raw_columns, features].
  std::vector<float> coefficients;
  // [scoring.raw_columns].
  std::vector<float> intercepts;
  Scoring scoring;
};

// SVMClassifier and SVMRegressor, laid out as in libsvm. The input is float.
struct SvmOp : Op {
  enum class Kernel : uint8_t { kLinear, kPolynomial, kRbf, kSigmoid };

  int64_t vector_count() const { return classes.back().end; }
  int64_t coefficient_rows() const {
    return scoring.is_classifier() ? std::ssize(classes) - 1 : 1;
  }

  // The doubles that Write needs. It starts with the sums, [classes,
  // coefficient_rows()]: each row of coefficients times the kernel's values,
  // over one class's vectors.
  int64_t workspace_size() const;
  // Decides between each pair of classes, and writes one row of the outputs.
  void Write(double* workspace, int64_t row, const Operands& operands) const;

  absl::Status Infer(InferContext& context) const override;

  Kernel kernel = Kernel::kLinear;
  float gamma = 0;
  float offset = 0;
  float degree = 0;
  int64_t features = 0;
  // [vector_count(), features].
  std::vector<float> vectors;
  // The vectors of each class. A regressor has one class.
  std::vector<IndexRange> classes;
  // [coefficient_rows(), vector_count()].
  std::vector<float> coefficients;
  // One for each pair of classes.
  std::vector<float> intercepts;
  // Platt's scaling for each pair. Empty if the scores are no probabilities.
  std::vector<float> platt_slopes;
  std::vector<float> platt_offsets;
  Scoring scoring;
};

// CDist: the Euclidean distances between the rows of [m, k] and of [n, k].
struct DistancesOp : Op {
  absl::Status Infer(InferContext& context) const override;

  bool squared = true;
};

void RegisterLinearModelOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ML_LINEAR_MODELS_H_
