// Conversion between real numbers and quantised ones.

#ifndef ORTOLAN_RUNTIME_OPS_QUANTIZED_QUANTIZE_H_
#define ORTOLAN_RUNTIME_OPS_QUANTIZED_QUANTIZE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/base/arithmetic.h"
#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// The values of an integer type of up to 16 bits, both ends included.
struct QuantizedRange {
  static QuantizedRange Of(DataType type);

  // Rounds halves to even. NaN gives `low`.
  int32_t Quantize(double scaled, int32_t zero_point) const {
    const double value = std::nearbyint(scaled) + zero_point;
    return value > low ? static_cast<int32_t>(std::min<double>(value, high))
                       : low;
  }

  int32_t low = 0;
  int32_t high = 0;
};

// Which scale and zero point each element of [outer, length, inner] has.
struct ScaleLayout {
  // Consecutive elements, whose parameters start at `parameter` and advance by
  // `step`, which is 0 or 1.
  struct Run {
    IndexRange elements;
    int64_t parameter;
    int64_t step;
  };
  void ForEachRun(IndexRange elements,
                  absl::FunctionRef<void(const Run&)> visit) const;

  int64_t length = 1;
  int64_t inner = 1;
  // If positive, each line along the axis has one parameter for every `block`
  // elements. Otherwise there is one for each position along it.
  int64_t block = 0;
};

// Inputs: x, scale, zero point?.
struct LinearQuantizationOp : Op {
  absl::StatusOr<ScaleLayout> Layout(const Operands& operands) const;
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = 1;
  int64_t block_size = 0;
};

// x / scale + zero point, in the type of its output.
struct QuantizeOp : LinearQuantizationOp {
  // For the 8-bit floats.
  bool saturate = true;
  // The type that the division works in.
  DataType precision = DataType::kFloat;
};

// (x - zero point) * scale.
struct DequantizeOp : LinearQuantizationOp {
  OpTraits traits() const override { return {.defer_folding = true}; }
};

// float x -> uint8 y, scale, zero point. The scale is NaN if any element is.
struct DynamicQuantizeOp : Op {
  struct Parameters {
    float scale;
    int32_t zero_point;
  };
  // For elements in [low, high], a range that includes zero.
  static Parameters ParametersOf(float low, float high);
  static Parameters ParametersOf(absl::Span<const float> x);
  // Writes outputs 1 and 2.
  static void Write(Parameters parameters, const Operands& operands);

  absl::Status Infer(InferContext& context) const override;
};

void RegisterQuantizeOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_QUANTIZED_QUANTIZE_H_
