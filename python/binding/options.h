#ifndef ORTOLAN_PYTHON_BINDING_OPTIONS_H_
#define ORTOLAN_PYTHON_BINDING_OPTIONS_H_

#include "pybind11/pybind11.h"

namespace ortolan::python {

// `_native.SessionOptions`, which is ortolan::SessionOptions itself.
void BindOptions(pybind11::module_& module);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_OPTIONS_H_
