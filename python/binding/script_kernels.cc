#include "python/binding/script_kernels.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "dlpack/dlpack.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"
#include "python/binding/values.h"
#include "python/ortolan/script/native/signature.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::python {
namespace {

using script::Fault;
using NumPy = py::detail::npy_api;

PyObject* ExceptionFor(Fault fault) {
  switch (fault) {
    case Fault::kType:
      return PyExc_TypeError;
    case Fault::kIndex:
      return PyExc_IndexError;
    case Fault::kDivision:
      return PyExc_ZeroDivisionError;
    case Fault::kAssertion:
      return PyExc_AssertionError;
    case Fault::kMemory:
      return PyExc_MemoryError;
    default:
      return PyExc_ValueError;
  }
}

void ParallelForOnPool(script::Call& /*call*/, script::Call::Task task,
                       size_t count, void* data) {
  static const int threads = DefaultThreadCount();
  ParallelFor(threads, static_cast<int64_t>(count),
              [&](int64_t index, int /*thread*/) { task(data, index); });
}

// DLPack's C interface to a class of tensor, or null.
const DLPackExchangeAPI* ExchangeApi(py::handle object) {
  static PyObject* const name =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const py::object capsule =
      py::getattr(py::type::handle_of(object), name, py::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  const auto* api = static_cast<DLPackExchangeAPI*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  return api->header.version.major == DLPACK_MAJOR_VERSION ? api : nullptr;
}

int DlpackCode(DataType type) {
  if (type == DataType::kBool) return kDLBool;
  if (type == DataType::kBfloat16) return kDLBfloat;
  return IsFloating(type) ? kDLFloat : IsSignedInteger(type) ? kDLInt : kDLUInt;
}

bool IsDense(const DLTensor& tensor) {
  int64_t count = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.strides != nullptr && tensor.strides[axis] != count)
      return false;
    count *= tensor.shape[axis];
  }
  // PyTorch's lazily negated views do not say so here, and are strided if they
  // have a stride.
  return tensor.ndim > 0;
}

// One call. Make and drop it with the GIL held.
class Invocation {
 public:
  explicit Invocation(const script::Kernel& kernel) : kernel_(kernel) {
    call_.parallel_for = ParallelForOnPool;
  }

  // False if the object must first be made a dense array.
  bool Read(int index, py::handle object) {
    static PyTypeObject* const array_type = NumPy::get().PyArray_Type_;
    if (PyObject_TypeCheck(object.ptr(), array_type))
      return ReadArray(index, py::reinterpret_borrow<py::array>(object));
    if (PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr()))
      return ReadNumber(index, object);
    return ReadDlpack(index, object);
  }

  void Run() {
    const bool succeeded =
        script::BindSizes(kernel_, script::Outputs::kGiven, arguments_,
                          call_) &&
        SeparateBuffers() && WithoutGil([&] {
          return kernel_.run(call_, arguments_.data, arguments_.sizes);
        });
    if (!succeeded) Fail(call_.fault, call_.message);
  }

  [[noreturn]] void Fail(Fault fault, const std::string& message) const {
    py::set_error(
        ExceptionFor(fault),
        ToText(absl::StrCat("kernel \"", kernel_.name, "\": ", message)));
    throw py::error_already_set();
  }

 private:
  struct ReleaseTensor {
    void operator()(DLManagedTensorVersioned* tensor) const {
      if (tensor->deleter != nullptr) tensor->deleter(tensor);
    }
  };

  DataType TypeOf(int index) const {
    return static_cast<DataType>(kernel_.parameters[index].type);
  }

  void Set(int index, const void* data, int rank, const int64_t* shape) {
    arguments_.data[index] = const_cast<void*>(data);
    arguments_.rank[index] = rank;
    // The early exit keeps this short copy from becoming a call of memmove.
    for (int axis = 0; axis < script::kMaxBufferRank; ++axis) {
      if (axis == rank) break;
      arguments_.shape[index][axis] = shape[axis];
    }
  }

  bool ReadArray(int index, const py::array& array) {
    const script::Parameter& parameter = kernel_.parameters[index];
    const py::dtype dtype = array.dtype();
    if (FromDtype(dtype) != TypeOf(index)) {
      Fail(Fault::kType, absl::StrCat("\"", parameter.name, "\" must be ",
                                      parameter.declaration,
                                      ", but its dtype is ", FromText(dtype)));
    }
    if (parameter.written && !array.writeable()) {
      Fail(Fault::kShape, absl::StrCat("\"", parameter.name,
                                       "\" is written to, but is read-only"));
    }
    constexpr int kDense =
        NumPy::NPY_ARRAY_C_CONTIGUOUS_ | NumPy::NPY_ARRAY_ALIGNED_;
    Set(index, array.data(), static_cast<int>(array.ndim()), array.shape());
    return (array.flags() & kDense) == kDense && dtype.byteorder() != '>';
  }

  template <typename T>
  bool SetScalar(int index, T value) {
    std::memcpy(&scalars_[index], &value, sizeof(value));
    Set(index, &scalars_[index], 0, nullptr);
    return !kernel_.parameters[index].written;
  }

  bool ReadNumber(int index, py::handle number) {
    const DataType type = TypeOf(index);
    if (PyFloat_CheckExact(number.ptr())) {
      const double value = PyFloat_AS_DOUBLE(number.ptr());
      if (type == DataType::kFloat)
        return SetScalar(index, static_cast<float>(value));
      return type == DataType::kDouble && SetScalar(index, value);
    }
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
    if (overflow != 0) return false;
    if (type == DataType::kFloat)
      return SetScalar(index, static_cast<float>(value));
    if (type == DataType::kInt32)
      return std::in_range<int32_t>(value) &&
             SetScalar(index, static_cast<int32_t>(value));
    return type == DataType::kInt64 && SetScalar(index, value);
  }

  bool ReadDlpack(int index, py::handle object) {
    const DLPackExchangeAPI* api = ExchangeApi(object);
    DLManagedTensorVersioned* exported = nullptr;
    if (api == nullptr || api->managed_tensor_from_py_object_no_sync(
                              object.ptr(), &exported) != 0) {
      PyErr_Clear();
      return false;
    }
    exported_.emplace_back(exported);
    const script::Parameter& parameter = kernel_.parameters[index];
    const DLTensor& tensor = exported->dl_tensor;
    if (tensor.device.device_type != kDLCPU || tensor.data == nullptr ||
        !IsDense(tensor))
      return false;
    const char* data =
        static_cast<const char*>(tensor.data) + tensor.byte_offset;
    Set(index, data, tensor.ndim, tensor.shape);
    return tensor.dtype.code == DlpackCode(TypeOf(index)) &&
           tensor.dtype.bits == 8 * parameter.element_size &&
           tensor.dtype.lanes == 1 &&
           reinterpret_cast<uintptr_t>(data) % parameter.element_size == 0 &&
           !(parameter.written &&
             (exported->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
  }

  // An input that shares memory with an output is read from a copy.
  bool SeparateBuffers() {
    const script::Parameter* parameters = kernel_.parameters;
    size_t sizes[script::kMaxParameters];
    for (int i = 0; i < kernel_.parameter_count; ++i)
      sizes[i] = script::ByteSize(kernel_, arguments_, i);
    for (int output = 0; output < kernel_.parameter_count; ++output) {
      if (!parameters[output].written) continue;
      const auto begin = reinterpret_cast<uintptr_t>(arguments_.data[output]);
      const uintptr_t end = begin + sizes[output];
      for (int other = 0; other < kernel_.parameter_count; ++other) {
        void*& data = arguments_.data[other];
        const auto address = reinterpret_cast<uintptr_t>(data);
        const size_t bytes = sizes[other];
        if (other == output ||
            std::max(begin, address) >= std::min(end, address + bytes))
          continue;
        if (parameters[other].written) {
          return call_.Fail(Fault::kShape,
                            "the outputs \"%s\" and \"%s\" share memory",
                            parameters[output].name, parameters[other].name);
        }
        data = std::memcpy(
            copies_.emplace_back(Unwrap(AllocateBytes(bytes))).get(), data,
            bytes);
      }
    }
    return true;
  }

  const script::Kernel& kernel_;
  script::Call call_;
  script::Arguments arguments_;
  int64_t scalars_[script::kMaxParameters];
  absl::InlinedVector<std::unique_ptr<DLManagedTensorVersioned, ReleaseTensor>,
                      8>
      exported_;
  std::vector<std::shared_ptr<void>> copies_;
};

// `closure` holds the kernel, and a function to call instead if an argument is
// not a dense tensor. pybind11's dispatch would double the cost of a call.
PyObject* CallKernel(PyObject* closure, PyObject* const* arguments,
                     Py_ssize_t count) {
  const auto& kernel = *static_cast<const script::Kernel*>(
      PyCapsule_GetPointer(PyTuple_GET_ITEM(closure, 0), nullptr));
  try {
    Invocation invocation(kernel);
    if (count != kernel.parameter_count) {
      invocation.Fail(
          Fault::kType,
          absl::StrCat("it takes ", kernel.parameter_count,
                       " arguments, outputs included, but got ", count));
    }
    for (int i = 0; i < count; ++i) {
      if (!invocation.Read(i, arguments[i]))
        return PyObject_Vectorcall(PyTuple_GET_ITEM(closure, 1), arguments,
                                   count, nullptr);
    }
    invocation.Run();
    Py_RETURN_NONE;
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::exception& error) {
    py::set_error(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// A function for each kernel, given a fallback for each. The library stays
// loaded.
py::list LoadKernels(const std::string& path, const py::list& fallbacks) {
  static PyMethodDef definition = {"kernel",
                                   reinterpret_cast<PyCFunction>(CallKernel),
                                   METH_FASTCALL, nullptr};
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "OrtolanKernels");
  if (entry == nullptr)
    Raise("Fail", absl::StrCat("cannot load the kernels: ", dlerror()));
  const script::Library* library =
      reinterpret_cast<const script::Library* (*)()>(entry)();
  if (library == nullptr)
    Raise("Fail", absl::StrCat(path, " was compiled for a newer processor"));
  py::list functions;
  for (int i = 0; i < library->kernel_count; ++i) {
    const py::tuple closure =
        py::make_tuple(py::capsule(&library->kernels[i]), fallbacks[i]);
    PyObject* function = PyCFunction_New(&definition, closure.ptr());
    if (function == nullptr) throw py::error_already_set();
    functions.append(py::reinterpret_steal<py::object>(function));
  }
  return functions;
}

// A base class whose instances, when called, call their attribute `run`. Saying
// so in Python would add a third to the cost of a call.
py::object MakeRunnableClass() {
  const ternaryfunc call = [](PyObject* self, PyObject* arguments,
                              PyObject* keywords) -> PyObject* {
    static PyObject* const name = PyUnicode_InternFromString("run");
    const auto run =
        py::reinterpret_steal<py::object>(PyObject_GetAttr(self, name));
    return run ? PyObject_Call(run.ptr(), arguments, keywords) : nullptr;
  };
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call)}, {}};
  PyType_Spec spec = {.name = "ortolan._native.Runnable",
                      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                      .slots = slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(type);
}

}  // namespace

void BindScriptKernels(py::module_& module) {
  module.attr("Runnable") = MakeRunnableClass();
  module.def("load_kernels", LoadKernels);
  module.def("best_instruction_set",
             [] { return static_cast<int>(script::BestInstructionSet()); });
}

}  // namespace ortolan::python
