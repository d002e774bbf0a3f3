#include "python/binding/options.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/builtin_backends.h"
#include "python/binding/errors.h"
#include "python/binding/values.h"
#include "runtime/session/session.h"

namespace ortolan::python {

void BindOptions(py::module_& module) {
  py::class_<SessionOptions>(module, "SessionOptions")
      .def(py::init<>())
      .def_readwrite("threads", &SessionOptions::threads)
      .def("set_optimization",
           [](SessionOptions& self, int level) {
             self.optimization = level == 0   ? Optimization::kNone
                                 : level == 1 ? Optimization::kPortable
                                              : Optimization::kFull;
           })
      .def("set_config_entry",
           [](SessionOptions& self, std::string_view key,
              std::string_view value) {
             Unwrap(self.SetConfigEntry(key, value));
           })
      .def("fix_dimension_by_name",
           [](SessionOptions& self, const std::string& name, int64_t size) {
             self.dimensions_by_name[name] = size;
           })
      .def("fix_dimension_by_denotation",
           [](SessionOptions& self, const std::string& name, int64_t size) {
             self.dimensions_by_denotation[name] = size;
           })
      .def("set_external_data_folder",
           [](SessionOptions& self, const std::string& folder) {
             self.load.external_data_folder = folder;
           })
      .def(
          "add_external_data_file",
          [](SessionOptions& self, const std::string& name,
             const py::array_t<uint8_t, py::array::c_style>& bytes) {
            self.load.external_data_files[name] = std::string_view(
                reinterpret_cast<const char*>(bytes.data()), bytes.size());
          },
          py::arg("name"), py::arg("bytes").noconvert(), py::keep_alive<1, 3>())
      .def(
          "add_initializer",
          [](SessionOptions& self, const std::string& name,
             const py::array& array) {
            KeepAlive keep_alive;
            Tensor tensor = Unwrap(ToValue(array, {}, keep_alive)).tensor();
            self.load.initializers[name] = tensor.data() == array.data()
                                               ? tensor
                                               : Unwrap(tensor.Retain());
          },
          py::arg("name"), py::arg("array").noconvert(),
          py::keep_alive<1, 3>());

  module.def("backends", [] {
    py::list names;
    for (const std::string& name : BuiltinBackends().names())
      names.append(name);
    return names;
  });
}

}  // namespace ortolan::python
