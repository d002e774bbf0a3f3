#ifndef ORTOLAN_RUNTIME_IMPORT_EXTERNAL_DATA_H_
#define ORTOLAN_RUNTIME_IMPORT_EXTERNAL_DATA_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/import/byte_source.h"
#include "runtime/import/load_model.h"

namespace ortolan {

// Finds the files that a model's tensors name, and lets them name no others.
class ExternalData {
 public:
  // `model_path` is empty for a model given as bytes. Borrows `options`.
  ExternalData(const std::string& model_path, const LoadOptions& options);

  // Valid until the next call.
  absl::StatusOr<const ByteSource*> Open(const std::string& location);

 private:
  absl::StatusOr<std::unique_ptr<ByteSource>> Find(
      const std::string& location) const;

  const LoadOptions& options_;
  std::filesystem::path folder_;
  // A hub's cache links both the model and its data into another folder, so the
  // model's real folder counts as well as the given one.
  std::vector<std::filesystem::path> allowed_folders_;
  std::string open_location_;
  std::unique_ptr<ByteSource> open_source_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_EXTERNAL_DATA_H_
