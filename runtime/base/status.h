// Shorthand for the errors that Ortolan returns.

#ifndef ORTOLAN_RUNTIME_BASE_STATUS_H_
#define ORTOLAN_RUNTIME_BASE_STATUS_H_

#include <exception>
#include <initializer_list>
#include <new>
#include <stdexcept>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"  // IWYU pragma: export
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace ortolan {

// A model or an input breaks a rule. The arguments are concatenated.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The request is valid, but beyond what this code handles.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Puts "`context`: " before the message. Keeps the code and the payloads.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

// Describes the exception being handled. Call it only inside a catch block.
absl::Status CurrentExceptionAsStatus();

// Calls `body`, which returns a Status or StatusOr, and turns whatever it
// throws into an error.
template <typename Body>
auto CatchExceptions(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception&) {
    return CurrentExceptionAsStatus();
  }
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_STATUS_H_
