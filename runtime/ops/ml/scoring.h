// The last step of trees, linear models and support vector machines.

#ifndef ORTOLAN_RUNTIME_OPS_ML_SCORING_H_
#define ORTOLAN_RUNTIME_OPS_ML_SCORING_H_

#include <cstdint>

#include "runtime/base/arithmetic.h"
#include "runtime/ir/op.h"

namespace ortolan {

class ParseContext;

// Numbered as in TreeEnsemble.
enum class PostTransform : uint8_t {
  kNone,
  kSoftmax,
  kLogistic,
  kSoftmaxZero,
  kProbit
};

PostTransform ParsePostTransform(ParseContext& context);

// A model's input: [rows, features], or one row as a vector.
inline int64_t SampleCount(const Tensor& x) {
  return x.rank() == 1 ? 1 : x.dim(0);
}

// Turns a model's raw scores into its outputs: labels and scores for a
// classifier, scores alone for a regressor.
struct Scoring {
  // How one raw score s stands for two classes.
  enum class Pairing : uint8_t {
    kNone,
    kComplement,  // 1 - s, s
    kNegation,    // -s, s
  };

  bool is_classifier() const { return labels.type() != DataType::kUndefined; }
  int64_t columns() const {
    return pairing == Pairing::kNone ? raw_columns : 2;
  }

  // Checks the rank of input 0 too.
  absl::Status Infer(InferContext& context) const;

  // Writes these rows of the outputs, and may overwrite `raw`, which starts at
  // the first of them. The highest score picks the label, unless `winner` does.
  template <typename Real>
  void Write(Real* raw, int64_t raw_stride, IndexRange rows,
             const Operands& operands, int64_t winner = -1) const;

  int64_t raw_columns = 1;
  PostTransform transform = PostTransform::kNone;
  Pairing pairing = Pairing::kNone;
  Tensor labels;
  // A lone raw score above this picks the second of two labels.
  double threshold = 0;
  // A one-class machine reports only 1 or -1.
  bool sign_only = false;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ML_SCORING_H_
