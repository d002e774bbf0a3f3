// Element-wise work that a product or a convolution does on its own result
// while that is still in registers or in the cache.

#ifndef ORTOLAN_BACKENDS_ONEDNN_EPILOGUE_H_
#define ORTOLAN_BACKENDS_ONEDNN_EPILOGUE_H_

#include <cstddef>
#include <optional>

#include "backends/onednn/formula_plan.h"
#include "backends/onednn/gemm.h"
#include "runtime/backend/kernel.h"

namespace ortolan::onednn {

// Inputs: x, weights, bias?, and then the epilogue's, whose input 0 is the
// operator's own result. The epilogue may have no terms.
struct OpWithEpilogue : Op {
  static constexpr int kFirstEpilogueInput = 3;

  // The shape before the epilogue, which may broadcast it further.
  virtual absl::StatusOr<Shape> RawShape(const Operands& operands) const = 0;
  virtual OpPtr WithEpilogue(Formula formula) const = 0;
  absl::Status Infer(InferContext& context) const final;

  Formula epilogue;
};

// An epilogue for one set of shapes. It sees the raw result as a matrix whose
// columns are the last axis, and takes the start of the step's scratch memory.
class Epilogue {
 public:
  // One run's use. The kernel writes each block to raw(), applying finish() as
  // it does, and passes it to Block. Then it calls End.
  class Run {
   public:
    float* raw() const { return raw_; }
    const Finish& finish() const { return finish_; }
    void Block(IndexRange rows, IndexRange columns) const {
      if (epilogue_->by_block_)
        epilogue_->plan_->RunBlock(buffers_, rows, columns);
    }
    // For a kernel whose pieces of work are not blocks of the matrix.
    void AllBlocks(const RunContext& context, int64_t rows,
                   int64_t columns) const;
    void End(const RunContext& context) const {
      if (epilogue_->plan_ && !epilogue_->by_block_)
        epilogue_->plan_->Run(context, buffers_);
    }

   private:
    friend class Epilogue;
    const Epilogue* epilogue_ = nullptr;
    float* raw_ = nullptr;
    Finish finish_;
    FormulaPlan::Buffers buffers_;
  };

  enum class Use : uint8_t {
    kByBlock,
    // For a kernel that calls only raw() and End.
    kAtEnd,
  };

  Epilogue(const Formula& formula, const Operands& operands,
           ShapeView raw_shape, Use use = Use::kByBlock);

  // A multiple of 64.
  size_t scratch_bytes() const {
    return raw_bytes_ + (plan_ ? plan_->scratch_bytes() : 0);
  }
  Run Begin(const RunContext& context) const;
  // If Begin and Block alone do it all, the inputs that a RowStep would read by
  // rows: the first, and the epilogue's that are as large as the result.
  std::optional<uint64_t> RowInputs(const Operands& operands) const;

 private:
  // Moves a leading residual and clamp from `formula` into the finish.
  void TakeFinish(Formula& formula, absl::Span<const ShapeView> shapes);

  Finish finish_;
  int residual_input_ = -1;
  std::optional<FormulaPlan> plan_;
  bool by_block_ = false;
  // Not zero if the raw result is smaller than the output, and so lies apart.
  size_t raw_bytes_ = 0;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_EPILOGUE_H_
