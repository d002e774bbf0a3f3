#ifndef ORTOLAN_BACKENDS_COMMON_IMAGE_CODECS_H_
#define ORTOLAN_BACKENDS_COMMON_IMAGE_CODECS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/tensor/tensor.h"

namespace ortolan::common {

// Decodes a BMP, JPEG, JPEG 2000, PNG, PNM, TIFF or WebP file to 8-bit RGB,
// [height, width, 3]. Transparency is dropped.
absl::StatusOr<Tensor> DecodeImage(std::string_view file);

}  // namespace ortolan::common

#endif  // ORTOLAN_BACKENDS_COMMON_IMAGE_CODECS_H_
