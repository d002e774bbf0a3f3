"""Builds small graphs from ONNX's text syntax."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.operators.network.nodes import Case


def graph(body, feeds, constants=None, outputs=("y",), opset=20):
    """Inputs are declared with their ranks, and free dimensions."""
    proto = onnx.parser.parse_graph(f"g () => () {{ {body} }}")
    for name, array in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        proto.input.append(helper.make_tensor_value_info(name, element, [None] * array.ndim))
    proto.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
    for name, value in (constants or {}).items():
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        proto.initializer.append(numpy_helper.from_array(array, name))
    opsets = [helper.make_opsetid("", opset)]
    return Case(helper.make_model(proto, opset_imports=opsets, ir_version=10), feeds)


def steps(case):
    """The operators that run, after fusion."""
    return [step.op_type for step in case.session("onednn").profile(case.feeds)]


def matches_reference(case):
    case.expect(*case.session("reference").run(None, case.feeds))
