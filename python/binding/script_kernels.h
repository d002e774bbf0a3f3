// Calls the kernels of `ortolan.script` on tensors in place, with no graph.

#ifndef ORTOLAN_PYTHON_BINDING_SCRIPT_KERNELS_H_
#define ORTOLAN_PYTHON_BINDING_SCRIPT_KERNELS_H_

#include "pybind11/pybind11.h"

namespace ortolan::python {

void BindScriptKernels(pybind11::module_& module);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_SCRIPT_KERNELS_H_
