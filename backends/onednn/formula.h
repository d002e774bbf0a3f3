// Element-wise float arithmetic as data: the one form in which single
// operators, fused chains and the tails of products and convolutions run.

#ifndef ORTOLAN_BACKENDS_ONEDNN_FORMULA_H_
#define ORTOLAN_BACKENDS_ONEDNN_FORMULA_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ops/elementwise.h"

namespace ortolan::onednn {

struct Operation {
  enum class Form : uint8_t {
    kUnary,
    kBinary,
    // To [alpha, beta].
    kClamp,
    // x * alpha + beta, rounded as two operations.
    kAffine,
  };

  bool Is(BinaryKind kind) const {
    return form == Form::kBinary && binary == kind;
  }

  Form form = Form::kUnary;
  UnaryKind unary = UnaryKind::kAbs;
  BinaryKind binary = BinaryKind::kAdd;
  float alpha = 0;
  float beta = 0;
};

// Operands are numbered with the inputs first and then the terms. A term reads
// only those before it, and the last term is the result. One that it does not
// need is not run. All broadcast.
struct Formula {
  static constexpr int kMaxTerms = 24;

  struct Term {
    Operation operation;
    int a = 0;
    // Equal to `a` unless the operation is binary.
    int b = 0;
  };

  int num_inputs = 1;
  std::vector<Term> terms;
};

// One term for a float UnaryOp or BinaryOp that has a vector kernel, or for a
// ClipOp whose bounds are constant. `constant(i)` gives the node's i-th input.
std::optional<Formula> FormulaOf(
    const Node& node, absl::FunctionRef<const Tensor*(int)> constant);

struct FormulaOp : Op {
  explicit FormulaOp(Formula formula) : formula(std::move(formula)) {}
  absl::Status Infer(InferContext& context) const override;

  Formula formula;
};

// The mask of the inputs from `first` on that are as large as output 0.
uint64_t FullSizeInputs(const Operands& operands, int first);

// Broadcasts `shape` with the inputs from `first` on, and makes that output 0.
absl::Status InferBroadcast(InferContext& context, Shape shape, int first);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_FORMULA_H_
