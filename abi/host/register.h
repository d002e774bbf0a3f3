// Custom-op libraries for the C++ API.
//
//   SessionOptions options;
//   ABSL_RETURN_IF_ERROR(RegisterCustomOpsLibrary("./libops.so", options));

#ifndef ORTOLAN_ABI_HOST_REGISTER_H_
#define ORTOLAN_ABI_HOST_REGISTER_H_

#include <string>

#include "abi/objects/key_value_pairs.h"
#include "abi/objects/logger.h"
#include "abi/objects/session_options.h"
#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"
#include "runtime/session/session.h"

namespace ortolan {

// Operators written for ONNX Runtime's C API, registered once for any number of
// sessions. A library stays loaded while this, options that it was added to or
// a session made from them lives.
class CustomOpLibrary {
 public:
  // Plugins can read `config` as the session's config entries.
  static absl::StatusOr<CustomOpLibrary> Load(
      const std::string& path, const capi::StringMap& config = {});
  // For a RegisterCustomOps function that is linked into the program.
  static absl::StatusOr<CustomOpLibrary> FromFunction(
      RegisterCustomOpsFn function, const capi::StringMap& config = {});

  // Set the backend and threads first: kernels that call standard operators use
  // them. `config` adds to the entries given before.
  absl::Status AddTo(SessionOptions& options, const OrtLogger& logger = {},
                     const capi::StringMap& config = {}) const;

 private:
  explicit CustomOpLibrary(const capi::StringMap& config);

  OrtSessionOptions registered_;
};

// Load and AddTo in one.
absl::Status RegisterCustomOpsLibrary(const std::string& path,
                                      SessionOptions& options);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_REGISTER_H_
