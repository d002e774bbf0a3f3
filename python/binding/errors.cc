#include "python/binding/errors.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/cord.h"

namespace ortolan::python {
namespace {

constexpr std::string_view kExceptionPayload = "ortolan/python_exception";

const char* ClassName(absl::StatusCode code, Blame blame) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return blame == Blame::kModel ? "InvalidGraph" : "InvalidArgument";
    case absl::StatusCode::kNotFound:
      return blame == Blame::kModel ? "NoSuchFile" : "NotFound";
    case absl::StatusCode::kDataLoss:
      return "InvalidProtobuf";
    case absl::StatusCode::kUnimplemented:
      return "NotImplemented";
    case absl::StatusCode::kResourceExhausted:
      return "OutOfMemory";
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kUnknown:
      return "RuntimeException";
    default:
      return "Fail";
  }
}

}  // namespace

void Raise(const char* class_name, std::string_view message) {
  py::object type = py::module_::import("ortolan.errors").attr(class_name);
  py::object text =
      py::bytes(message).attr("decode")("utf-8", "backslashreplace");
  PyErr_SetObject(type.ptr(), text.ptr());
  throw py::error_already_set();
}

void Raise(const absl::Status& status, Blame blame) {
  const std::optional<absl::Cord> payload =
      status.GetPayload(kExceptionPayload);
  if (!payload) Raise(ClassName(status.code(), blame), status.message());
  PyObject* exception = nullptr;
  std::string(*payload).copy(reinterpret_cast<char*>(&exception),
                             sizeof(PyObject*));
  PyErr_SetObject(PyExceptionInstance_Class(exception), exception);
  throw py::error_already_set();
}

absl::Status StatusFromException(const py::error_already_set& exception) {
  if (exception.trace())
    PyException_SetTraceback(exception.value().ptr(), exception.trace().ptr());
  const std::string_view description = exception.what();
  absl::Status status =
      absl::UnknownError(description.substr(0, description.find("\n\nAt:")));
  // The payload is the exception's address, and keeps the exception alive.
  auto address = std::make_shared<PyObject*>(exception.value().ptr());
  const std::string_view bytes(reinterpret_cast<const char*>(address.get()),
                               sizeof(PyObject*));
  status.SetPayload(kExceptionPayload,
                    absl::MakeCordFromExternal(bytes, [address, exception] {}));
  return status;
}

}  // namespace ortolan::python
