#include "runtime/import/external_data.h"

#include <algorithm>
#include <system_error>

#include "absl/algorithm/container.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

namespace fs = std::filesystem;

bool IsUnder(const fs::path& path, const fs::path& folder) {
  return !folder.empty() &&
         absl::c_mismatch(folder, path).first == folder.end();
}

}  // namespace

ExternalData::ExternalData(const std::string& model_path,
                           const LoadOptions& options)
    : options_(options), folder_(options.external_data_folder) {
  std::error_code ignored;
  if (!model_path.empty()) {
    folder_ = fs::absolute(model_path, ignored).parent_path();
    allowed_folders_.push_back(
        fs::canonical(model_path, ignored).parent_path());
  }
  if (!folder_.empty())
    allowed_folders_.push_back(fs::canonical(folder_, ignored));
}

absl::StatusOr<const ByteSource*> ExternalData::Open(
    const std::string& location) {
  if (open_source_ == nullptr || location != open_location_) {
    ABSL_ASSIGN_OR_RETURN(open_source_, Find(location));
    open_location_ = location;
  }
  return open_source_.get();
}

absl::StatusOr<std::unique_ptr<ByteSource>> ExternalData::Find(
    const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  for (const auto& [name, bytes] : options_.external_data_files) {
    if (fs::path(name).lexically_normal() == relative)
      return std::make_unique<ByteSource>(bytes);
  }
  if (location.empty() || location.find('\0') != std::string::npos)
    return Invalid("that is not a file name");
  if (relative.is_absolute())
    return Invalid(
        "the path is absolute, but must be relative to the model's folder");
  if (*relative.begin() == "..")
    return Invalid("the path leads outside the model's folder");
  if (folder_.empty()) {
    return Invalid(
        "the model was given as bytes, so supply the file's contents, or its "
        "folder in the config entry "
        "session.model_external_initializers_file_folder_path");
  }
  std::error_code error;
  const fs::path real = fs::canonical(folder_ / relative, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot open the file");
  if (absl::c_none_of(allowed_folders_, [&](const fs::path& folder) {
        return IsUnder(real, folder);
      })) {
    return Invalid("a link leads outside the model's folder");
  }
  return ByteSource::Open(real);
}

}  // namespace ortolan
