// The steps of a product by packed weights, with its bias and its epilogue.

#ifndef ORTOLAN_BACKENDS_ONEDNN_PRODUCT_STEPS_H_
#define ORTOLAN_BACKENDS_ONEDNN_PRODUCT_STEPS_H_

#include <cstdint>
#include <optional>

#include "backends/onednn/blocking.h"
#include "backends/onednn/channels_last.h"
#include "backends/onednn/epilogue.h"

namespace ortolan::onednn {

class ProductSteps {
 public:
  // The left-hand rows are input 0's or, given a plane, its patches.
  ProductSteps(const OpWithEpilogue& op, const PrepareContext& context,
               ShapeView raw_shape, Panels weights,
               const std::optional<Plane>& plane = std::nullopt);

  Step Whole() &&;
  std::optional<RowStep> ByRows(const Operands& operands) &&;

 private:
  size_t patch_bytes() const;
  // `patches` holds those of the block's rows, if there is a plane.
  void RunBlock(const RunContext& context, const Epilogue::Run& tail,
                Blocking::Block block, const float* patches) const;
  void Run(const RunContext& context) const;
  void RunRows(const RunContext& context, IndexRange rows) const;

  int64_t rows_;
  Panels weights_;
  // Empty if each patch is just a row.
  std::optional<Plane> plane_;
  Epilogue epilogue_;
  Blocking blocks_;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_PRODUCT_STEPS_H_
