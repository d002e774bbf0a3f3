// The Reshape between an image and its tokens, as hybrid transformers have it.

#ifndef ORTOLAN_BACKENDS_ONEDNN_CHANNELS_LAST_RESHAPE_H_
#define ORTOLAN_BACKENDS_ONEDNN_CHANNELS_LAST_RESHAPE_H_

#include "runtime/backend/backend.h"
#include "runtime/ops/shape.h"

namespace ortolan::onednn {

// A float Reshape whose input and output both have their channels moved last.
// If it turns out to keep the batch and the channels, no element changes place.
struct ChannelsLastReshapeOp : Op {
  OpTraits traits() const override { return {.value_inputs = InputMask(1)}; }
  absl::Status Infer(InferContext& context) const override;

  ReshapeOp reshape;
  int input_rank = 0;
  int output_rank = 0;
};

absl::StatusOr<Kernel> CreateChannelsLastReshape(
    const ChannelsLastReshapeOp& op, const KernelRequest& request);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_CHANNELS_LAST_RESHAPE_H_
