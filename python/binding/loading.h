#ifndef ORTOLAN_PYTHON_BINDING_LOADING_H_
#define ORTOLAN_PYTHON_BINDING_LOADING_H_

#include "pybind11/pybind11.h"

namespace ortolan::python {

// The functions that make a `_native.Session` from a file or from bytes.
void BindLoading(pybind11::module_& module);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_LOADING_H_
