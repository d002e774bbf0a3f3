#ifndef ORTOLAN_PYTHON_BINDING_GIL_H_
#define ORTOLAN_PYTHON_BINDING_GIL_H_

#include <Python.h>
#include <unistd.h>

namespace ortolan::python {

// Python before 3.14 ends a daemon thread that asks for the GIL during shutdown
// by unwinding its stack, which aborts the process at the first destructor.
// Such a thread sleeps here instead, until the process is gone.
template <typename Acquire>
void AcquireGilOrSleep(Acquire acquire) noexcept {
  try {
    acquire();
  } catch (...) {
    while (true) pause();
  }
}

// Lets other Python threads run while it lives.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  ~GilRelease() {
    AcquireGilOrSleep([this] { PyEval_RestoreThread(state_); });
  }
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

 private:
  PyThreadState* const state_;
};

// Holds the GIL while it lives, whether or not this thread has it already.
class GilAcquire {
 public:
  GilAcquire() {
    AcquireGilOrSleep([this] { state_ = PyGILState_Ensure(); });
  }
  ~GilAcquire() { PyGILState_Release(state_); }
  GilAcquire(const GilAcquire&) = delete;
  GilAcquire& operator=(const GilAcquire&) = delete;

 private:
  PyGILState_STATE state_;
};

template <typename Body>
auto WithoutGil(Body&& body) {
  GilRelease release;
  return body();
}

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_GIL_H_
