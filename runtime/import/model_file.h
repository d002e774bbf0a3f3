// Decodes a ModelProto without the bulk of its weights.

#ifndef ORTOLAN_RUNTIME_IMPORT_MODEL_FILE_H_
#define ORTOLAN_RUNTIME_IMPORT_MODEL_FILE_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/import/byte_source.h"

namespace ortolan {

struct ModelFile {
  onnx::ModelProto proto;
  // For each initializer of the main graph, where its `raw_data` lies. Protobuf
  // would make a second copy of it, so it is left out of `proto`.
  std::vector<std::optional<ByteRange>> raw_data;
};

// If the bytes are no model, the error says what they seem to be.
absl::StatusOr<ModelFile> ReadModelFile(const ByteSource& source);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_MODEL_FILE_H_
