// Python functions as operators. See ortolan/python_operators.py.

#ifndef ORTOLAN_PYTHON_BINDING_PYTHON_OPERATOR_H_
#define ORTOLAN_PYTHON_BINDING_PYTHON_OPERATOR_H_

#include "pybind11/pybind11.h"

namespace ortolan::python {

void BindPythonOperators(pybind11::module_& module);

}  // namespace ortolan::python

#endif  // ORTOLAN_PYTHON_BINDING_PYTHON_OPERATOR_H_
