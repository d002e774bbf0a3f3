#ifndef ORTOLAN_RUNTIME_OPS_NORMALIZATION_H_
#define ORTOLAN_RUNTIME_OPS_NORMALIZATION_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// x [N, C, ...], scale, bias, mean, variance -> y, and in training the running
// mean and variance, and then the batch's own.
struct BatchNormOp : Op {
  absl::Status Infer(InferContext& context) const override;

  float epsilon = 1e-5f;
  float momentum = 0.9f;
  // Normalises by the batch's own statistics.
  bool training = false;
  // The parameters are [C]. Otherwise they have the shape of one sample.
  bool spatial = true;
};

// x, scale, bias? -> y, mean?, inverse deviation?. Normalises over the axes
// from `axis` on. The scale and the bias broadcast to x.
struct LayerNormOp : Op {
  absl::Status Infer(InferContext& context) const override;

  // May be negative.
  int64_t axis = -1;
  float epsilon = 1e-5f;
  // Divides by the root mean square, and takes the mean as zero.
  bool rms = false;
};

// x [N, C, ...], scale, bias. Normalises each group of channels of each sample.
// The scale and the bias have one element per channel, or one per group.
struct GroupNormOp : Op {
  int64_t Groups(int64_t channels) const {
    return groups == 0 ? channels : groups;
  }
  // Checks the groups, the scale and the bias.
  absl::Status CheckParameters(const Operands& operands,
                               int64_t channels) const;
  absl::Status Infer(InferContext& context) const override;

  // Zero for one per channel, which is InstanceNormalization.
  int64_t groups = 0;
  float epsilon = 1e-5f;
};

// Divides by the norm along `axis`. A vector of zeros stays so.
struct LpNormOp : Op {
  absl::Status Infer(InferContext& context) const override;

  int64_t axis = -1;
  // 1 or 2.
  int64_t p = 2;
};

// Local response normalisation across the channels of [N, C, ...].
struct LrnOp : Op {
  absl::Status Infer(InferContext& context) const override;

  int64_t size = 1;
  float alpha = 0;
  float beta = 0;
  float bias = 0;
};

void RegisterNormalizationOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_NORMALIZATION_H_
