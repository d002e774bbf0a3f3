#include "python/binding/session.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"
#include "runtime/base/status.h"

namespace ortolan::python {
namespace {

absl::Status CheckSignals() {
  // Python handles signals on the main thread alone; spare the others the GIL.
  if (syscall(SYS_gettid) != getpid()) return absl::OkStatus();
  GilAcquire gil;
  if (PyErr_CheckSignals() == 0) return absl::OkStatus();
  return StatusFromException(py::error_already_set());
}

// Negative if `indices` lacks the name.
int Find(const py::dict& indices, py::handle name) {
  PyObject* index = PyDict_GetItem(indices.ptr(), name.ptr());
  return index == nullptr ? -1 : static_cast<int>(PyLong_AsLong(index));
}

py::dict AsDict(py::handle feed) {
  if (py::isinstance<py::dict>(feed))
    return py::reinterpret_borrow<py::dict>(feed);
  if (!py::hasattr(feed, "keys")) {
    throw py::type_error(absl::StrCat("the inputs must be a dict by name, not ",
                                      Py_TYPE(feed.ptr())->tp_name));
  }
  return py::dict(py::reinterpret_borrow<py::object>(feed));
}

// As (name, type, shape).
py::list Describe(const std::vector<ValueSpec>& specs) {
  py::list described;
  for (const ValueSpec& spec : specs) {
    py::object shape = py::none();
    if (spec.shape) {
      py::list dimensions;
      for (const Dimension& dimension : *spec.shape) {
        if (dimension.size >= 0) {
          dimensions.append(dimension.size);
        } else if (dimension.name.empty()) {
          dimensions.append(py::none());
        } else {
          dimensions.append(ToText(dimension.name));
        }
      }
      shape = dimensions;
    }
    described.append(
        py::make_tuple(ToText(spec.name), spec.type.ToString(), shape));
  }
  return described;
}

// In the order of the fields of `ortolan.ModelMetadata`.
py::tuple Describe(const ModelMetadata& metadata) {
  py::dict properties;
  for (const auto& [key, value] : metadata.properties)
    properties[ToText(key)] = ToText(value);
  return py::make_tuple(
      ToText(metadata.producer_name), ToText(metadata.graph_name),
      ToText(metadata.graph_description), ToText(metadata.domain),
      ToText(metadata.description), metadata.version, properties);
}

py::list Describe(const std::vector<Placement>& placements) {
  py::list described;
  for (const Placement& p : placements) {
    described.append(py::make_tuple(ToText(p.node), ToText(p.op_type),
                                    p.backend, ToText(p.fallback_reason)));
  }
  return described;
}

py::list Describe(const std::vector<StepTiming>& steps) {
  py::list described;
  for (const StepTiming& s : steps) {
    described.append(py::make_tuple(ToText(s.node), ToText(s.op_type),
                                    s.backend, s.start_ns, s.duration_ns,
                                    s.flops, s.depth));
  }
  return described;
}

}  // namespace

PySession::PySession(Session session) : session_(std::move(session)) {
  const size_t inputs =
      session_.inputs().size() + session_.overridable_initializers().size();
  for (size_t i = 0; i < inputs; ++i)
    input_indices_[ToText(InputSpec(i).name)] = i;
  for (size_t i = session_.outputs().size(); i-- > 0;)
    output_indices_[ToText(session_.outputs()[i].name)] = i;
}

const ValueSpec& PySession::InputSpec(size_t index) const {
  const std::vector<ValueSpec>& inputs = session_.inputs();
  return index < inputs.size()
             ? inputs[index]
             : session_.overridable_initializers()[index - inputs.size()];
}

int PySession::OutputIndex(py::handle name) const {
  const int index = Find(output_indices_, name);
  return index >= 0 ? index : Unwrap(session_.OutputIndex(FromText(name)));
}

void PySession::RejectNames(const py::dict& feed) const {
  std::vector<std::string> missing;
  for (const ValueSpec& input : session_.inputs()) {
    if (!input.type.optional &&
        feed.attr("get")(ToText(input.name)).is_none()) {
      missing.push_back(absl::StrCat("\"", input.name, "\""));
    }
  }
  std::vector<std::string> faults;
  if (!missing.empty())
    faults.push_back(absl::StrCat("required inputs are missing: ",
                                  absl::StrJoin(missing, ", ")));
  for (py::handle name : py::list(feed)) {
    if (Find(input_indices_, name) >= 0) continue;
    if (!py::isinstance<py::str>(name))
      throw py::type_error("the names of inputs must be strings");
    faults.emplace_back(session_.InputIndex(FromText(name)).status().message());
    break;
  }
  Raise(missing.empty() ? "InvalidArgument" : "MissingInput",
        absl::StrJoin(faults, "; "));
}

void PySession::ReadFeed(const py::dict& feed, Values& values,
                         absl::Span<const Value*> fed,
                         KeepAlive& keep_alive) const {
  for (const auto [name, item] : feed) {
    const int index = Find(input_indices_, name);
    if (index < 0) RejectNames(feed);
    const ValueSpec& spec = InputSpec(index);
    if (item.is_none() && !spec.type.optional) continue;
    absl::StatusOr<Value> value = ToValue(
        py::reinterpret_borrow<py::object>(item), spec.type, keep_alive);
    if (!value.ok())
      Raise(WithContext(absl::StrCat("input \"", spec.name, "\""),
                        value.status()));
    values[index] = *std::move(value);
    fed[index] = &values[index];
  }
  const std::vector<ValueSpec>& required = session_.inputs();
  for (size_t i = 0; i < required.size(); ++i) {
    if (fed[i] == nullptr && !required[i].type.optional) RejectNames(feed);
  }
}

void PySession::BindDestinations(const py::dict& destinations, Values& outputs,
                                 KeepAlive& keep_alive) const {
  for (const auto [name, item] : destinations) {
    const auto array = py::cast<py::array>(item);
    Value& output = outputs[OutputIndex(name)];
    output = Unwrap(ToValue(array, {}, keep_alive));
    if (!array.writeable() || output.tensor().data() != array.data()) {
      Raise(
          Invalid("output \"", FromText(name),
                  "\" must be bound to writable, contiguous, numeric memory"));
    }
  }
}

py::list PySession::Run(py::handle output_names, py::handle feed,
                        const RunControl* control, py::handle destinations,
                        std::vector<StepTiming>* profile) const {
  absl::InlinedVector<int, 8> wanted;
  if (py::isinstance<py::str>(output_names))
    throw py::type_error("output_names must be a list of names, or None");
  if (!output_names.is_none()) {
    for (py::handle name : output_names) wanted.push_back(OutputIndex(name));
  }

  KeepAlive keep_alive;
  Values inputs(session_.inputs().size() +
                session_.overridable_initializers().size());
  absl::InlinedVector<const Value*, 8> fed(inputs.size());
  ReadFeed(AsDict(feed), inputs, absl::MakeSpan(fed), keep_alive);
  Values outputs(session_.outputs().size());
  if (!destinations.is_none())
    BindDestinations(py::cast<py::dict>(destinations), outputs, keep_alive);

  RunOptions options{.poll = CheckSignals, .profile = profile};
  if (control != nullptr) options.terminate = &control->terminate;
  const std::shared_ptr<ChromeTrace> trace =
      profile == nullptr ? trace_ : nullptr;
  Unwrap(WithoutGil([&] {
    if (trace == nullptr)
      return session_.RunInto(fed, absl::MakeSpan(outputs), options);
    std::vector<StepTiming> steps;
    options.profile = &steps;
    const int64_t start_ns = ChromeTrace::Now();
    absl::Status status =
        session_.RunInto(fed, absl::MakeSpan(outputs), options);
    trace->AddRun(start_ns, steps);
    return status;
  }));

  const size_t count = wanted.empty() ? outputs.size() : wanted.size();
  py::list results(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t index = wanted.empty() ? i : wanted[i];
    py::object result;
    if (!destinations.is_none())
      result = destinations.attr("get")(ToText(session_.outputs()[index].name));
    if (!result || result.is_none()) result = ToPython(outputs[index]);
    PyList_SET_ITEM(results.ptr(), i, result.release().ptr());
  }
  return results;
}

void BindSession(py::module_& module) {
  py::class_<ChromeTrace, std::shared_ptr<ChromeTrace>>(module, "ChromeTrace")
      .def(py::init<std::string>())
      .def_static("now", &ChromeTrace::Now)
      .def("start_time_ns", &ChromeTrace::start_time_ns)
      .def("add_session_event", &ChromeTrace::AddSessionEvent)
      .def("finish",
           [](ChromeTrace& self) { return ToText(Unwrap(self.Finish())); });

  py::class_<RunControl>(module, "RunControl")
      .def(py::init<>())
      .def_property(
          "terminate",
          [](const RunControl& self) { return self.terminate.load(); },
          [](RunControl& self, bool value) { self.terminate = value; });

  // pybind11 is slow to convert None to a pointer.
  static constexpr auto control_of = [](py::handle control) {
    return control.is_none() ? nullptr : py::cast<const RunControl*>(control);
  };
  py::class_<PySession>(module, "Session")
      .def("set_trace", &PySession::set_trace)
      .def("inputs",
           [](const PySession& self) {
             return Describe(self.session().inputs());
           })
      .def("overridable_initializers",
           [](const PySession& self) {
             return Describe(self.session().overridable_initializers());
           })
      .def("outputs",
           [](const PySession& self) {
             return Describe(self.session().outputs());
           })
      .def("metadata",
           [](const PySession& self) {
             return Describe(self.session().metadata());
           })
      .def("placements",
           [](const PySession& self) {
             return Describe(self.session().placements());
           })
      .def("backend",
           [](const PySession& self) { return self.session().backend(); })
      .def("threads",
           [](const PySession& self) { return self.session().threads(); })
      .def("run",
           [](const PySession& self, py::handle names, py::handle feed,
              py::handle control, py::handle destinations) {
             return self.Run(names, feed, control_of(control), destinations,
                             nullptr);
           })
      .def("profile", [](const PySession& self, py::handle feed,
                         py::handle control) {
        std::vector<StepTiming> steps;
        self.Run(py::none(), feed, control_of(control), py::none(), &steps);
        return Describe(steps);
      });
}

}  // namespace ortolan::python
