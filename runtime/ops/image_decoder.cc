#include "runtime/ops/image_decoder.h"

#include "runtime/ir/op_registry.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {

absl::Status ImageDecoderOp::Infer(InferContext& context) const {
  if (context.rank(0) == 1) return absl::OkStatus();
  return Invalid("the input has shape ", ShapeString(context.shape(0)),
                 ", but must be a vector of bytes");
}

void RegisterImageDecoderOps(OpRegistry& registry) {
  registry.Add("ImageDecoder", [](ParseContext& context) {
    ImageDecoderOp op;
    op.format = static_cast<ImageDecoderOp::PixelFormat>(
        context.Choice("pixel_format", {"RGB", "BGR", "Grayscale"}));
    return MakeOp(op);
  });
}

}  // namespace ortolan
