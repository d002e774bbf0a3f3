#ifndef ORTOLAN_BACKENDS_ONEDNN_CHANNEL_MOMENTS_H_
#define ORTOLAN_BACKENDS_ONEDNN_CHANNEL_MOMENTS_H_

#include "runtime/ops/normalization.h"

namespace ortolan::onednn {

// The statistics of a GroupNormOp on channels-last floats, so that the rest of
// it is element-wise and fuses with what follows.
//
// x [N, spatial..., C], scale?, bias? -> mean, factor, shift, each [N, 1...,
// C]. The normalised x is (x - mean) * factor + shift.
struct ChannelMomentsOp : Op {
  absl::Status Infer(InferContext& context) const override;

  GroupNormOp norm;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_CHANNEL_MOMENTS_H_
