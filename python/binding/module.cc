#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dlpack/dlpack.h"
#include "pybind11/pybind11.h"
#include "python/binding/custom_ops.h"
#include "python/binding/errors.h"
#include "python/binding/loading.h"
#include "python/binding/options.h"
#include "python/binding/python_operator.h"
#include "python/binding/script_kernels.h"
#include "python/binding/session.h"
#include "python/binding/values.h"
#include "runtime/base/status.h"
#include "runtime/ops/generator.h"

namespace ortolan::python {
namespace {

DLDataType& DlpackType(const py::capsule& capsule) {
  const std::string_view name = capsule.name() == nullptr ? "" : capsule.name();
  if (name == "dltensor")
    return capsule.get_pointer<DLManagedTensor>()->dl_tensor.dtype;
  if (name == "dltensor_versioned")
    return capsule.get_pointer<DLManagedTensorVersioned>()->dl_tensor.dtype;
  throw py::value_error("expected a DLPack capsule that has not been consumed");
}

void BindTypes(py::module_& module) {
  module.def("dtype_of", [](int64_t number) {
    const std::optional<DataType> type = DataTypeFromNumber(number);
    if (!type) Raise(Invalid(number, " is not an ONNX element type"));
    return ToDtype(*type);
  });
  module.def("dtype_named", [](std::string_view name) {
    const std::optional<DataType> type = DataTypeFromName(name);
    if (!type) Raise(Invalid(name, " is not an ONNX element type"));
    return ToDtype(*type);
  });
  module.def("element_type", [](const py::dtype& dtype) {
    const std::optional<DataType> type = FromDtype(dtype);
    if (!type)
      Raise(Invalid("ONNX has no element type for NumPy's ", FromText(dtype)));
    return py::make_tuple(static_cast<int>(*type), DataTypeName(*type));
  });
  module.def("dlpack_code", [](const py::capsule& capsule) {
    return DlpackType(capsule).code;
  });
  module.def("set_dlpack_code", [](const py::capsule& capsule, uint8_t code) {
    DlpackType(capsule).code = code;
  });
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("set_seed", SetDefaultSeed);
  BindTypes(module);
  BindOptions(module);
  BindCustomOps(module);
  BindSession(module);
  BindLoading(module);
  BindPythonOperators(module);
  BindScriptKernels(module);
}

}  // namespace ortolan::python
