#ifndef ORTOLAN_PYTHON_BINDING_CUSTOM_OPS_H_
#define ORTOLAN_PYTHON_BINDING_CUSTOM_OPS_H_

#include "pybind11/pybind11.h"

namespace ortolan::python {

void BindCustomOps(pybind11::module_& module);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_CUSTOM_OPS_H_
