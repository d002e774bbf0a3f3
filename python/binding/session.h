#ifndef ORTOLAN_PYTHON_BINDING_SESSION_H_
#define ORTOLAN_PYTHON_BINDING_SESSION_H_

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "pybind11/pybind11.h"
#include "python/binding/values.h"
#include "runtime/exec/chrome_trace.h"
#include "runtime/session/session.h"

namespace ortolan::python {

// The native half of `ortolan.RunOptions`.
struct RunControl {
  std::atomic<bool> terminate = false;
};

// `_native.Session`: runs a Session on Python objects. Hold the GIL; it is
// released while the model runs.
class PySession {
 public:
  explicit PySession(Session session);

  const Session& session() const { return session_; }
  // Records later runs in `trace`, unless it is null.
  void set_trace(std::shared_ptr<ChromeTrace> trace) {
    trace_ = std::move(trace);
  }

  // Returns the outputs that `output_names` lists, or all if it is None or
  // empty. `destinations` is None, or maps names to arrays to fill in place.
  // Appends to `profile` if it is given.
  py::list Run(py::handle output_names, py::handle feed,
               const RunControl* control, py::handle destinations,
               std::vector<StepTiming>* profile) const;

 private:
  using Values = absl::InlinedVector<Value, 8>;

  const ValueSpec& InputSpec(size_t index) const;
  int OutputIndex(py::handle name) const;
  // Fills one entry of `values` and of `fed` for each input that is given.
  void ReadFeed(const py::dict& feed, Values& values,
                absl::Span<const Value*> fed, KeepAlive& keep_alive) const;
  [[noreturn]] void RejectNames(const py::dict& feed) const;
  void BindDestinations(const py::dict& destinations, Values& outputs,
                        KeepAlive& keep_alive) const;

  Session session_;
  std::shared_ptr<ChromeTrace> trace_;
  // By name. Python's strings cache their hashes, which makes these the
  // fastest.
  py::dict input_indices_;
  py::dict output_indices_;
};

void BindSession(py::module_& module);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_SESSION_H_
