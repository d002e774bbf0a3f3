#include "python/binding/loading.h"

#include <string>
#include <string_view>
#include <utility>

#include "backends/builtin_backends.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"
#include "python/binding/session.h"
#include "runtime/base/status.h"
#include "runtime/session/save_optimized.h"

namespace ortolan::python {
namespace {

// Where and how to save the optimised model.
struct SaveRequest {
  std::string path;
  SaveOptions options;
};

template <auto kCreate, auto kRead, typename Source>
PySession Load(Source source, const SessionOptions& options,
               const SaveRequest* save) {
  const auto load = [&]() -> absl::StatusOr<Session> {
    ABSL_ASSIGN_OR_RETURN(Session session,
                          kCreate(source, BuiltinBackends(), options));
    if (save != nullptr) {
      ABSL_ASSIGN_OR_RETURN(ModelSpec model, kRead(source, options.load));
      ABSL_RETURN_IF_ERROR(SaveOptimizedModel(std::move(model),
                                              BuiltinBackends(), options,
                                              save->path, save->options));
    }
    return session;
  };
  return PySession(Unwrap(WithoutGil(load), Blame::kModel));
}

}  // namespace

void BindLoading(py::module_& module) {
  py::class_<SaveRequest>(module, "SaveRequest")
      .def(py::init([](std::string path) {
        return SaveRequest{.path = std::move(path)};
      }))
      .def("set_config_entry",
           [](SaveRequest& self, std::string_view key, std::string_view value) {
             Unwrap(self.options.SetConfigEntry(key, value));
           });
  module.def("load_file",
             Load<Session::FromFile, LoadModelFile, const std::string&>);
  module.def("load_bytes",
             Load<Session::FromBytes, LoadModelBytes, std::string_view>);
}

}  // namespace ortolan::python
