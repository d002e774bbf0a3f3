#include "python/binding/custom_ops.h"

#include <algorithm>
#include <string>
#include <utility>

#include "abi/host/register.h"
#include "pybind11/stl.h"
#include "python/binding/errors.h"

namespace ortolan::python {

void BindCustomOps(py::module_& module) {
  // Some libraries are Python extensions too, so the GIL stays held.
  py::class_<CustomOpLibrary>(module, "CustomOpLibrary")
      .def(py::init([](const std::string& path, const capi::StringMap& config) {
        return Unwrap(CustomOpLibrary::Load(path, config));
      }))
      .def("add_to", [](const CustomOpLibrary& library, SessionOptions& options,
                        int log_level, std::string log_id,
                        const capi::StringMap& config) {
        const auto level = static_cast<OrtLoggingLevel>(std::clamp<int>(
            log_level, ORT_LOGGING_LEVEL_VERBOSE, ORT_LOGGING_LEVEL_FATAL));
        Unwrap(library.AddTo(options, {level, std::move(log_id)}, config));
      });
}

}  // namespace ortolan::python
