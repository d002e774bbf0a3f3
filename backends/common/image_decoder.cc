#include "runtime/ops/image_decoder.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "backends/common/families.h"
#include "backends/common/image_codecs.h"

namespace ortolan::common {
namespace {

absl::Status RunImageDecoder(const ImageDecoderOp& op, RunContext& context) {
  const Tensor& file = context.input(0);
  ABSL_ASSIGN_OR_RETURN(
      const Tensor image,
      DecodeImage(std::string_view(file.data<char>(), file.size())));
  uint8_t* pixel = image.mutable_data<uint8_t>();
  if (op.format == ImageDecoderOp::PixelFormat::kGrayscale) {
    ABSL_ASSIGN_OR_RETURN(
        const Tensor grey,
        context.AllocateOutput(0, {image.dim(0), image.dim(1), 1}));
    for (uint8_t& luma : grey.mutable_span<uint8_t>()) {
      // ITU-R BT.601's weights, in 16-bit fixed point.
      luma = (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 0x8000) >>
             16;
      pixel += 3;
    }
    return absl::OkStatus();
  }
  if (op.format == ImageDecoderOp::PixelFormat::kBgr) {
    for (int64_t i = 0; i < image.size(); i += 3)
      std::swap(pixel[i], pixel[i + 2]);
  }
  return context.SetOutput(0, image);
}

}  // namespace

void AddImageDecoderKernels(KernelTable& table) { table.Add(RunImageDecoder); }

}  // namespace ortolan::common
