#include "python/binding/values.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "python/binding/errors.h"
#include "python/binding/used_bits.h"
#include "runtime/base/status.h"

namespace ortolan::python {
namespace {

using NumPy = py::detail::npy_api;

// By DataType.
constexpr std::array<const char*, kDataTypeCount> kDtypeNames = {
    "void",
    "float32",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "object",
    "bool",
    "float16",
    "float64",
    "uint32",
    "uint64",
    "complex64",
    "complex128",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "uint4",
    "int4",
    "float4_e2m1fn",
    "float8_e8m0fnu",
    "uint2",
    "int2"};

// By NumPy's type number.
constexpr auto kBuiltinTypes = [] {
  using enum DataType;
  return std::array{kBool,       kInt8,      kUint8,     kInt16,     kUint16,
                    kInt32,      kUint32,    kInt64,     kUint64,    kInt64,
                    kUint64,     kFloat,     kDouble,    kUndefined, kComplex64,
                    kComplex128, kUndefined, kString,    kString,    kString,
                    kUndefined,  kUndefined, kUndefined, kFloat16};
}();

py::object Interop(const char* name) {
  return py::module_::import("ortolan._interop").attr(name);
}

std::string TypeName(py::handle object) {
  return Py_TYPE(object.ptr())->tp_name;
}

absl::StatusOr<Tensor> CopyStrings(const py::array& array, ShapeView shape) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                        Tensor::Allocate(DataType::kString, shape));
  const py::list items = array.attr("ravel")().attr("tolist")();
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.mutable_data<std::string>()[i] = FromText(items[i]);
  return tensor;
}

// A view of other bytes may set bits that a bool or a narrow type does not use.
absl::StatusOr<Tensor> ClearUnusedBits(Tensor tensor) {
  const bool is_bool = tensor.type() == DataType::kBool;
  const int mask = is_bool ? 1 : (1 << ElementBits(tensor.type())) - 1;
  if (UsedBits(tensor.span<uint8_t>()) <= mask) return tensor;
  ABSL_ASSIGN_OR_RETURN(Tensor copy, tensor.Clone());
  for (uint8_t& byte : copy.mutable_span<uint8_t>())
    byte = is_bool ? byte != 0 : byte & mask;
  return copy;
}

absl::StatusOr<Tensor> ArrayToTensor(py::array array, KeepAlive& keep_alive) {
  const py::dtype dtype = array.dtype();
  const std::optional<DataType> type = FromDtype(dtype);
  if (!type)
    return Invalid("ONNX has no element type for NumPy's ", FromText(dtype));
  const ShapeView shape(array.shape(), array.ndim());
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  if (*type == DataType::kString) return CopyStrings(array, shape);

  constexpr int kDense =
      NumPy::NPY_ARRAY_C_CONTIGUOUS_ | NumPy::NPY_ARRAY_ALIGNED_;
  if ((array.flags() & kDense) != kDense || dtype.byteorder() == '>') {
    array = py::module_::import("numpy").attr("array")(array, ToDtype(*type),
                                                       py::arg("order") = "C");
  }
  Tensor tensor(*type, ShapeView(array.shape(), array.ndim()),
                const_cast<void*>(array.data()));
  keep_alive.push_back(std::move(array));
  if (*type == DataType::kBool || ElementBits(*type) < 8)
    return ClearUnusedBits(std::move(tensor));
  return tensor;
}

absl::StatusOr<Tensor> ToTensor(py::handle object, DataType declared,
                                KeepAlive& keep_alive) {
  py::object dtype = py::none();
  if (declared != DataType::kUndefined) dtype = ToDtype(declared);
  try {
    return ArrayToTensor(Interop("as_array")(object, dtype), keep_alive);
  } catch (py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return Invalid("cannot make a tensor of this ", TypeName(object), ": ",
                   FromText(error.value()));
  }
}

absl::StatusOr<Value> ToMap(py::handle object, ValueType declared,
                            KeepAlive& keep_alive) {
  if (!py::hasattr(object, "keys"))
    return Invalid("expected a dict for ", declared, ", but got ",
                   TypeName(object));
  ABSL_ASSIGN_OR_RETURN(Tensor keys, ToTensor(py::list(object.attr("keys")()),
                                              declared.key, keep_alive));
  ABSL_ASSIGN_OR_RETURN(Tensor values,
                        ToTensor(py::list(object.attr("values")()),
                                 declared.element, keep_alive));
  if (keys.rank() != 1 || values.rank() != 1)
    return Invalid("a map's keys and values must be scalars");
  ABSL_ASSIGN_OR_RETURN(keys, keys.Retain());
  ABSL_ASSIGN_OR_RETURN(values, values.Retain());
  return Value::Map(std::move(keys), std::move(values));
}

absl::StatusOr<Value> ToSequence(py::handle object, ValueType item_type,
                                 KeepAlive& keep_alive) {
  std::vector<Value> items;
  for (py::handle item : object) {
    ABSL_ASSIGN_OR_RETURN(Value value, ToValue(item, item_type, keep_alive));
    if (value.is_none())
      return Invalid("item ", items.size(), " of the sequence is None");
    if (!item_type.known()) item_type = value.type();
    if (value.type() != item_type) {
      return Invalid("item ", items.size(), " of the sequence is ",
                     value.type(), ", but must be ", item_type);
    }
    ABSL_ASSIGN_OR_RETURN(items.emplace_back(), value.Retain());
  }
  return Value::Sequence(item_type, std::move(items));
}

// Allocates the memory if `data` is null.
py::object NewArray(py::dtype dtype, ShapeView shape, void* data) {
  const NumPy& numpy = NumPy::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, dtype.release().ptr(),
      static_cast<int>(shape.size()), shape.data(), nullptr, data,
      data == nullptr ? 0 : NumPy::NPY_ARRAY_WRITEABLE_, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(array);
}

py::object StringsToArray(const Tensor& tensor) {
  py::object array =
      NewArray(ToDtype(DataType::kString), tensor.shape(), nullptr);
  auto* items =
      reinterpret_cast<PyObject**>(py::detail::array_proxy(array.ptr())->data);
  for (const std::string& text : tensor.span<std::string>()) {
    Py_XSETREF(*items, ToText(text).release().ptr());
    ++items;
  }
  return array;
}

py::object TensorToArray(const Tensor& tensor) {
  if (tensor.type() == DataType::kString) return StringsToArray(tensor);
  if (tensor.owner() == nullptr || tensor.size() == 0) {
    py::object array =
        NewArray(ToDtype(tensor.type()), tensor.shape(), nullptr);
    std::copy_n(tensor.data<char>(), tensor.byte_size(),
                py::detail::array_proxy(array.ptr())->data);
    return array;
  }
  py::object array =
      NewArray(ToDtype(tensor.type()), tensor.shape(), tensor.mutable_data());
  py::capsule owner(
      new std::shared_ptr<void>(tensor.owner()), nullptr,
      +[](PyObject* capsule) {
        delete static_cast<std::shared_ptr<void>*>(
            PyCapsule_GetPointer(capsule, nullptr));
      });
  NumPy::get().PyArray_SetBaseObject_(array.ptr(), owner.release().ptr());
  return array;
}

// Maps are small and many, so their usual types do not go through NumPy.
py::object ElementToPython(const Tensor& tensor, int64_t i) {
  switch (tensor.type()) {
    case DataType::kFloat:
      return py::float_(tensor.data<float>()[i]);
    case DataType::kInt64:
      return py::int_(tensor.data<int64_t>()[i]);
    case DataType::kString:
      return ToText(tensor.data<std::string>()[i]);
    default:
      return TensorToArray(tensor).attr("item")(i);
  }
}

}  // namespace

py::dtype ToDtype(DataType type) {
  static std::array<PyObject*, kDataTypeCount> dtypes = {};
  const int number = static_cast<int>(type);
  if (dtypes[number] == nullptr) {
    // Importing it teaches NumPy the names.
    if (type >= DataType::kBfloat16) py::module_::import("ml_dtypes");
    dtypes[number] = py::dtype(kDtypeNames[number]).release().ptr();
  }
  return py::reinterpret_borrow<py::dtype>(dtypes[number]);
}

std::optional<DataType> FromDtype(const py::dtype& dtype) {
  const size_t number = dtype.num();
  if (number < kBuiltinTypes.size())
    return DataTypeFromNumber(static_cast<int>(kBuiltinTypes[number]));
  if (dtype.kind() == 'T') return DataType::kString;
  for (int type = static_cast<int>(DataType::kBfloat16); type < kDataTypeCount;
       ++type) {
    if (ToDtype(static_cast<DataType>(type)).num() == dtype.num())
      return static_cast<DataType>(type);
  }
  return std::nullopt;
}

absl::StatusOr<Value> ToValue(py::handle object, ValueType declared,
                              KeepAlive& keep_alive) {
  if (py::isinstance<py::array>(object))
    return ArrayToTensor(py::reinterpret_borrow<py::array>(object), keep_alive);
  if (object.is_none()) return Value();
  if (py::hasattr(object, "_ort_value_content"))
    return ToValue(object.attr("_ort_value_content"), declared, keep_alive);
  declared.optional = false;
  const bool is_list =
      py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object);
  if (declared.sequence) {
    if (!is_list)
      return Invalid("expected a list for ", declared, ", but got ",
                     TypeName(object));
    declared.sequence = false;
    return ToSequence(object, declared, keep_alive);
  }
  if (declared.is_map()) {
    // ONNX Runtime's callers wrap a single map in a list.
    if (is_list && py::len(object) == 1)
      return ToMap(object[py::int_(0)], declared, keep_alive);
    return ToMap(object, declared, keep_alive);
  }
  if (py::isinstance<py::dict>(object) && !declared.known())
    return ToMap(object, declared, keep_alive);
  return ToTensor(object, declared.element, keep_alive);
}

py::object ToPython(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor:
      return TensorToArray(value.tensor());
    case Value::Kind::kSequence: {
      py::list items(value.items().size());
      for (size_t i = 0; i < value.items().size(); ++i)
        PyList_SET_ITEM(items.ptr(), i,
                        ToPython(value.items()[i]).release().ptr());
      return items;
    }
    case Value::Kind::kMap: {
      py::dict map;
      for (int64_t i = 0; i < value.keys().size(); ++i)
        map[ElementToPython(value.keys(), i)] =
            ElementToPython(value.values(), i);
      return map;
    }
    case Value::Kind::kNone:
      break;
  }
  return py::none();
}

py::str ToText(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(
      bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape");
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

std::string FromText(py::handle object) {
  if (PyUnicode_CheckExact(object.ptr()) && PyUnicode_IS_ASCII(object.ptr())) {
    return std::string(static_cast<const char*>(PyUnicode_DATA(object.ptr())),
                       PyUnicode_GET_LENGTH(object.ptr()));
  }
  if (py::isinstance<py::bytes>(object))
    return py::reinterpret_borrow<py::bytes>(object);
  PyObject* bytes = PyUnicode_AsEncodedString(py::str(object).ptr(), "utf-8",
                                              "surrogateescape");
  if (bytes == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

}  // namespace ortolan::python
