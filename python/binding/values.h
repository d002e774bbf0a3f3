// Between Values and Python objects. Hold the GIL.
//
// A tensor is a NumPy array, of an ml_dtypes type where NumPy has none and of
// objects for strings. A sequence is a list, a map a dict, and no value None.

#ifndef ORTOLAN_PYTHON_BINDING_VALUES_H_
#define ORTOLAN_PYTHON_BINDING_VALUES_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "pybind11/numpy.h"
#include "pybind11/pybind11.h"
#include "runtime/tensor/value.h"

namespace ortolan::python {

namespace py = pybind11;

// The objects whose memory some tensors borrow. Drop it with the GIL held.
using KeepAlive = absl::InlinedVector<py::object, 8>;

py::dtype ToDtype(DataType type);
// Empty if ONNX has no such type.
std::optional<DataType> FromDtype(const py::dtype& dtype);

// Also takes OrtValues, DLPack tensors, nested lists and scalars. A contiguous
// numeric tensor is borrowed; all else is copied. `declared`, which may be
// unknown, decides only what lists and dicts mean: arrays keep their own type.
absl::StatusOr<Value> ToValue(py::handle object, ValueType declared,
                              KeepAlive& keep_alive);

// Shares the memory of tensors that own theirs, and copies the rest.
py::object ToPython(const Value& value);

// Bytes that are not UTF-8 become lone surrogates, and FromText restores them.
py::str ToText(std::string_view bytes);
// `object` is bytes, or else is converted by str().
std::string FromText(py::handle object);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_VALUES_H_
