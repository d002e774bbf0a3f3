// Fourier transforms, and the tables that go with them.

#ifndef ORTOLAN_RUNTIME_OPS_SIGNAL_H_
#define ORTOLAN_RUNTIME_OPS_SIGNAL_H_

#include <array>
#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// A batch of transforms. Strides count numbers, of which a complex one is two.
struct FourierGeometry {
  int64_t count() const { return outer * inner; }

  // Transform (i, j), for i below `outer` and j below `inner`, reads sample t
  // at i * strides[0] + j * strides[1] + t * strides[2], and writes likewise.
  int64_t outer = 0;
  int64_t inner = 0;
  std::array<int64_t, 3> input_strides = {};
  std::array<int64_t, 3> output_strides = {};
  int64_t length = 0;
  // How many are read, the rest being zero, and how many are written.
  int64_t input_samples = 0;
  int64_t output_samples = 0;
  bool complex_input = false;
  bool inverse = false;
  // The input is the first half of a real signal's spectrum.
  bool real_output = false;
  Shape output_shape;
};

// x, length?, axis?.
struct DftOp : Op {
  absl::StatusOr<FourierGeometry> Geometry(const Operands& operands) const;
  OpTraits traits() const override { return {.value_inputs = InputMask(1, 2)}; }
  absl::Status Infer(InferContext& context) const override;

  bool inverse = false;
  bool onesided = false;
};

// signal, frame step, window?, frame length?.
struct StftOp : Op {
  absl::StatusOr<FourierGeometry> Geometry(const Operands& operands) const;
  OpTraits traits() const override { return {.value_inputs = InputMask(1, 3)}; }
  absl::Status Infer(InferContext& context) const override;

  bool onesided = true;
};

// size -> the sum of coefficients[k] * cos(k * angle), round one circle.
struct CosineWindowOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(0)}; }
  absl::Status Infer(InferContext& context) const override;

  std::array<double, 3> coefficients = {};
  bool periodic = true;
};

// mel bins, DFT length, sample rate, lower edge, upper edge.
struct MelWeightMatrixOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(0, 1)}; }
  absl::Status Infer(InferContext& context) const override;
};

void RegisterSignalOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_SIGNAL_H_
