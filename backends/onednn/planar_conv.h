// Convolution in ONNX's own layout, for a layer that stands between other kinds
// of operator and does too little work to repay two changes of layout.

#ifndef ORTOLAN_BACKENDS_ONEDNN_PLANAR_CONV_H_
#define ORTOLAN_BACKENDS_ONEDNN_PLANAR_CONV_H_

#include "runtime/backend/backend.h"
#include "runtime/ops/convolution.h"

namespace ortolan::onednn {

// A float Conv of one or two spatial axes, with small strides and dilations.
struct PlanarConvOp : Op {
  absl::Status Infer(InferContext& context) const override {
    return conv.Infer(context);
  }

  ConvOp conv;
};

absl::StatusOr<Kernel> CreatePlanarConv(const PlanarConvOp& op,
                                        const KernelRequest& request);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_PLANAR_CONV_H_
