// Reads ONNX files. Each large tensor goes straight from the source into memory
// of its own, so the source may change or go away afterwards.
//
// A missing file is NotFound, and bytes that are no ONNX model are DataLoss.

#ifndef ORTOLAN_RUNTIME_IMPORT_LOAD_MODEL_H_
#define ORTOLAN_RUNTIME_IMPORT_LOAD_MODEL_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

struct LoadOptions {
  // Where a model given as bytes keeps its external data.
  std::string external_data_folder;
  // The contents of external data files, by the location that the model gives.
  // Borrowed for the call.
  std::map<std::string, std::string_view> external_data_files;
  // Copied in place of the main graph's initializers of these names, whose own
  // data is not read. Each must have the type and shape of the one it replaces.
  std::map<std::string, Tensor> initializers;
  // How many threads copy the weights.
  int threads = 1;
};

absl::StatusOr<ModelSpec> LoadModelFile(const std::string& path,
                                        const LoadOptions& options = {});
absl::StatusOr<ModelSpec> LoadModelBytes(std::string_view bytes,
                                         const LoadOptions& options = {});
// From ONNX's text syntax.
absl::StatusOr<ModelSpec> LoadModelText(const std::string& text);

// A serialised TensorProto.
absl::StatusOr<Tensor> LoadTensorBytes(std::string_view bytes);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_LOAD_MODEL_H_
