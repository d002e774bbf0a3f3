#include "python/binding/python_operator.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "python/binding/errors.h"
#include "python/binding/gil.h"
#include "python/binding/values.h"
#include "runtime/backend/kernel.h"
#include "runtime/base/status.h"
#include "runtime/ir/parse_context.h"
#include "runtime/session/session.h"

namespace ortolan::python {
namespace {

// Copying this much costs less than taking the GIL to release an array.
constexpr size_t kCopiedBytes = 2048;

// A reference that may be copied and dropped without the GIL.
using SharedObject = std::shared_ptr<PyObject>;

SharedObject Share(py::object object) {
  return {object.release().ptr(), [](PyObject* shared) {
            GilAcquire gil;
            Py_DECREF(shared);
          }};
}

template <typename Body>
auto WithGil(Body&& body) -> decltype(body()) {
  GilAcquire gil;
  try {
    return body();
  } catch (const py::error_already_set& exception) {
    return StatusFromException(exception);
  }
}

absl::Status SetResult(RunContext& context, int index, DataType type,
                       py::handle result) {
  KeepAlive keep_alive;
  ABSL_ASSIGN_OR_RETURN(Value value, ToValue(result, type, keep_alive));
  if (value.type() != type) {
    const std::string found =
        value.is_none() ? "None" : value.type().ToString();
    return Invalid("the function returned ", found, " for output ", index,
                   ", which is ", ValueType(type));
  }
  Tensor& tensor = value.tensor();
  // Whoever receives the output may write to it.
  if (tensor.owner() == nullptr && tensor.byte_size() > kCopiedBytes &&
      py::reinterpret_borrow<py::array>(keep_alive.back()).writeable()) {
    tensor.Rebind(tensor.mutable_data(), Share(std::move(keep_alive.back())));
  }
  return context.SetOutput(index, value);
}

struct PythonOp : SelfContainedOp {
  OpTraits traits() const override {
    return {.late_outputs = true,
            .pure = false,
            .half = HalfPolicy::kKeep,
            .keeps_inputs = true};
  }
  absl::Status Infer(InferContext& /*context*/) const override {
    return absl::OkStatus();
  }
  std::string_view provider() const override { return "python"; }
  absl::StatusOr<Kernel> CreateKernel() const override {
    return SimpleKernel([this](RunContext& context) {
      return WithGil([&] { return Call(context); });
    });
  }

  absl::Status Call(RunContext& context) const {
    py::tuple arguments(context.num_inputs());
    for (int i = 0; i < context.num_inputs(); ++i) {
      arguments[i] =
          context.has_input(i) ? ToPython(context.input_value(i)) : py::none();
    }
    PyObject* returned =
        PyObject_Call(function.get(), arguments.ptr(), nullptr);
    if (returned == nullptr) throw py::error_already_set();
    const py::list results = py::reinterpret_steal<py::object>(returned);
    if (results.size() != output_types.size()) {
      return Invalid("the function returned ", results.size(), " values for ",
                     output_types.size(), " outputs");
    }
    for (int i = 0; i < context.num_outputs(); ++i) {
      if (context.has_output(i))
        ABSL_RETURN_IF_ERROR(
            SetResult(context, i, output_types[i], results[i]));
    }
    return absl::OkStatus();
  }

  SharedObject function;
  // At least one for each output of the node.
  std::vector<DataType> output_types;
};

// Null for a graph or a type.
template <typename T>
py::object AttributeToPython(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return py::cast(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return ToText(value);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return ToPython(value);
  } else if constexpr (requires { value.begin(); }) {
    py::list items;
    for (const auto& item : value) items.append(AttributeToPython(item));
    return items;
  } else {
    return {};
  }
}

py::object DtypeOrNone(DataType type) {
  return type == DataType::kUndefined ? py::object(py::none()) : ToDtype(type);
}

absl::StatusOr<OpPtr> Parse(py::handle create, ParseContext& context) {
  py::dict attributes;
  for (const auto& [name, attribute] : context.node().attributes) {
    py::object value = std::visit(
        [](const auto& item) { return AttributeToPython(item); }, attribute);
    if (!value)
      return Unsupported(
          "attribute \"", name,
          "\" is a graph or a type, which Python cannot receive");
    attributes[ToText(name)] = value;
  }
  py::list input_types;
  for (int i = 0; i < context.num_inputs(); ++i)
    input_types.append(DtypeOrNone(context.element_type(i)));
  py::list declared_types;
  for (const std::string& name : context.node().outputs) {
    const ValueSpec* declared = context.Declared(name);
    declared_types.append(DtypeOrNone(
        declared == nullptr ? DataType::kUndefined : declared->type.element));
  }

  const py::tuple created = create(attributes, input_types, declared_types);
  PythonOp op;
  op.function = Share(created[0]);
  for (py::handle dtype : created[1]) {
    const std::optional<DataType> type =
        FromDtype(py::reinterpret_borrow<py::object>(dtype));
    if (!type)
      return Invalid("ONNX has no element type for NumPy's ", FromText(dtype));
    op.output_types.push_back(*type);
  }
  for (int i = 0; i < context.num_outputs(); ++i)
    context.SetOutputType(i, op.output_types.at(i));
  return MakeOp(std::move(op));
}

}  // namespace

void BindPythonOperators(py::module_& module) {
  module.def(
      "add_python_operator",
      [](SessionOptions& options, std::string_view domain,
         std::string_view name, py::object create) {
        options.custom_ops.Add(
            domain, name,
            [create = Share(std::move(create))](ParseContext& context) {
              return WithGil([&] { return Parse(create.get(), context); });
            });
      });
}

}  // namespace ortolan::python
