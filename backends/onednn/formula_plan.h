#ifndef ORTOLAN_BACKENDS_ONEDNN_FORMULA_PLAN_H_
#define ORTOLAN_BACKENDS_ONEDNN_FORMULA_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backends/onednn/formula.h"
#include "backends/onednn/operation_kernels.h"
#include "runtime/backend/kernel.h"

namespace ortolan::onednn {

// A formula laid over one set of shapes. Terms of the result's size run
// together: in registers where that pays, and otherwise a cache-sized block at
// a time. Smaller terms run in earlier passes, once each, into scratch memory.
class FormulaPlan {
 public:
  struct Buffers {
    absl::InlinedVector<const float*, 8> inputs;
    // May be an input of the same size.
    float* out = nullptr;
    float* scratch = nullptr;
  };

  // The shapes must broadcast to a result that is not empty.
  FormulaPlan(const Formula& formula, absl::Span<const ShapeView> inputs);
  // A plan for RunBlock, where the result's last axis makes the columns and the
  // others the rows. Empty if some operand's rows are even only in short runs.
  static std::optional<FormulaPlan> ForBlocks(
      const Formula& formula, absl::Span<const ShapeView> inputs);

  size_t scratch_bytes() const { return scratch_floats_ * sizeof(float); }

  void Run(const RunContext& context, const Buffers& buffers) const;
  // The same in pieces: the first, and then the second for every block.
  void RunEarlyPasses(const RunContext& context, const Buffers& buffers) const;
  void RunBlock(const Buffers& buffers, IndexRange rows,
                IndexRange columns) const;

 private:
  // An input, or if that is negative, a place in the scratch memory.
  struct Source {
    int input;
    int64_t scratch_offset;
    Shape strides;
  };
  // Operands count the sources first and then the registers.
  struct Code {
    OperationKernel kernel;
    Operation operation;
    int a;
    int b;
    // A register. The last code writes the pass's result instead.
    int out;
  };
  // A Link, before its operand has an address.
  struct LinkCode {
    static constexpr int kNoOperand = -1;
    static constexpr int kResult = -2;

    Link link;
    int operand = kNoOperand;
  };
  struct Pass {
    // At least two axes, merged as far as the sources allow.
    Shape shape;
    absl::InlinedVector<Source, 2> sources;
    absl::InlinedVector<Code, 2> codes;
    // The same codes as a chain. Empty if that would not pay.
    std::vector<LinkCode> chain;
    int registers = 0;
    int64_t cost = 0;
    // Negative for the formula's result.
    int64_t scratch_offset = -1;
  };
  class Builder;

  FormulaPlan() = default;
  static void RunPass(const Pass& pass, const RunContext& context,
                      const Buffers& buffers);
  static void RunMatrix(const Pass& pass, const Buffers& buffers,
                        int64_t matrix, IndexRange rows, IndexRange columns);
  // These take the sources and the result from the block's first element on.
  static void RunCodes(const Pass& pass, absl::Span<const MatrixView> sources,
                       float* out, int64_t rows, int64_t columns);
  // Returns the columns that it did.
  static int64_t RunChain(const Pass& pass,
                          absl::Span<const MatrixView> sources, float* out,
                          int64_t rows, int64_t columns);

  std::vector<Pass> passes_;
  int64_t scratch_floats_ = 0;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_FORMULA_PLAN_H_
