#include "python/binding/loading.h"

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "backends/builtin_backends.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"
#include "python/binding/session.h"

namespace ortolan::python {
namespace {

PySession Load(absl::FunctionRef<absl::StatusOr<Session>()> create) {
  return PySession(Unwrap(WithoutGil(create), Blame::kModel));
}

}  // namespace

void BindLoading(py::module_& module) {
  module.def("load_file",
             [](const std::string& path, const SessionOptions& options) {
               return Load([&] {
                 return Session::FromFile(path, BuiltinBackends(), options);
               });
             });
  module.def("load_bytes",
             [](std::string_view bytes, const SessionOptions& options) {
               return Load([&] {
                 return Session::FromBytes(bytes, BuiltinBackends(), options);
               });
             });
}

}  // namespace ortolan::python
