#ifndef ORTOLAN_RUNTIME_OPS_CAST_H_
#define ORTOLAN_RUNTIME_OPS_CAST_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// Converts to the type of its output.
struct CastOp : Op {
  enum class Rounding : uint8_t { kUp, kDown, kNearest };

  OpTraits traits() const override { return {.half = HalfPolicy::kKeep}; }
  absl::Status Infer(InferContext& context) const override;

  // For the 8-bit floats.
  bool saturate = true;
  // For float8e8m0.
  Rounding rounding = Rounding::kUp;
};

// Reads the same bits as the type of its output.
struct BitCastOp : Op {
  OpTraits traits() const override { return {.half = HalfPolicy::kKeep}; }
  absl::Status Infer(InferContext& context) const override;
};

void RegisterCastOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_CAST_H_
