// Between absl::Status and the exceptions of `ortolan.errors`. Hold the GIL.

#ifndef ORTOLAN_PYTHON_BINDING_ERRORS_H_
#define ORTOLAN_PYTHON_BINDING_ERRORS_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pybind11/pybind11.h"

namespace ortolan::python {

namespace py = pybind11;

// What an InvalidArgument status blames.
enum class Blame : uint8_t { kArguments, kModel };

// Raises the Python exception that `status` carries, or else the one that
// stands for its code.
[[noreturn]] void Raise(const absl::Status& status,
                        Blame blame = Blame::kArguments);

// Raises the class of this name in `ortolan.errors`.
[[noreturn]] void Raise(const char* class_name, std::string_view message);

inline void Unwrap(const absl::Status& status,
                   Blame blame = Blame::kArguments) {
  if (!status.ok()) Raise(status, blame);
}

template <typename T>
T Unwrap(absl::StatusOr<T> result, Blame blame = Blame::kArguments) {
  Unwrap(result.status(), blame);
  return *std::move(result);
}

// An error that describes the exception and carries it, with its traceback, to
// Raise. The status may be copied and dropped without the GIL.
absl::Status StatusFromException(const py::error_already_set& exception);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_ERRORS_H_
