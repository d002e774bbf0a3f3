// Operators that make a tensor from a description of it.

#ifndef ORTOLAN_RUNTIME_OPS_GENERATOR_H_
#define ORTOLAN_RUNTIME_OPS_GENERATOR_H_

#include <cstdint>
#include <optional>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// Input: shape.
struct ConstantOfShapeOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(0)}; }
  absl::Status Infer(InferContext& context) const override;

  // One element, which is converted to the output's type.
  Tensor value;
};

// Inputs: start, limit, delta.
struct RangeOp : Op {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(0, 1, 2)};
  }
  absl::Status Infer(InferContext& context) const override;
};

// Input: shape.
struct EyeOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(0)}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t diagonal = 0;
};

// Draws new numbers at each run. With a seed, each session draws the same
// series.
struct RandomOp : Op {
  std::optional<uint32_t> seed;
};

// Makes the seeds that NextDefaultSeed gives from now on repeatable.
void SetDefaultSeed(uint32_t seed);
// A seed for a node that has none. Thread-safe.
uint32_t NextDefaultSeed();

// RandomUniform, RandomNormal and their Like forms. Input: shape.
struct RandomFillOp : RandomOp {
  OpTraits traits() const override {
    return {.value_inputs = InputMask(0), .pure = false};
  }
  absl::Status Infer(InferContext& context) const override;

  bool normal = false;
  // Applied to a uniform draw from [0, 1), or a standard normal one.
  double scale = 1;
  double shift = 0;
};

// Input: unnormalised log-probabilities, [batch, classes].
struct MultinomialOp : RandomOp {
  OpTraits traits() const override { return {.pure = false}; }
  absl::Status Infer(InferContext& context) const override;

  int64_t samples = 1;
};

// A Dropout that may be in training mode; any other is removed on import.
// Inputs: data, ratio?, training_mode. Outputs: data, mask?.
struct DropoutOp : RandomOp {
  OpTraits traits() const override { return {.pure = false}; }
  absl::Status Infer(InferContext& context) const override;
};

void RegisterGeneratorOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_GENERATOR_H_
