// Writes standard ONNX files.

#ifndef ORTOLAN_RUNTIME_IMPORT_SAVE_MODEL_H_
#define ORTOLAN_RUNTIME_IMPORT_SAVE_MODEL_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

struct SaveOptions {
  // A file beside the model for the initializers of `min_external_bytes` or
  // more. If it is empty they stay in the model, unless that would pass
  // protobuf's limit of 2 GB: then they go to the model's name plus ".data".
  std::string external_data_name;
  size_t min_external_bytes = 1024;

  // Applies ONNX Runtime's config entries for these two. Ignores other keys.
  absl::Status SetConfigEntry(std::string_view key, std::string_view value);
};

// A file that is there already is replaced only once the new one is complete.
absl::Status SaveModelFile(const ModelSpec& model, const std::string& path,
                           const SaveOptions& options = {});

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SAVE_MODEL_H_
