#ifndef ORTOLAN_RUNTIME_OPS_IMAGE_DECODER_H_
#define ORTOLAN_RUNTIME_OPS_IMAGE_DECODER_H_

#include <cstdint>

#include "runtime/ir/op.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// Decodes the bytes of an image file to [height, width, channels].
struct ImageDecoderOp : Op {
  enum class PixelFormat : uint8_t { kRgb, kBgr, kGrayscale };

  OpTraits traits() const override { return {.late_outputs = true}; }
  absl::Status Infer(InferContext& context) const override;

  PixelFormat format = PixelFormat::kRgb;
};

void RegisterImageDecoderOps(OpRegistry& registry);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_IMAGE_DECODER_H_
