"""Small models for the tests of the package."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def parse(graph, opset=21, **initializers):
    """A model from a graph in ONNX's text syntax."""
    imports = f'["" : {opset}, "ai.onnx.ml" : 3, "test" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> {graph}")
    for name, array in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}"
    return model


def identity(kind):
    """Passes on a value of any `TypeProto`."""
    values = [[helper.make_value_info(name, kind)] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "g", *values)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def tensor_identity(element):
    return identity(helper.make_tensor_type_proto(element, None))


def add_and_negate():
    return parse("""g (float[N] a, float[N] b) => (float[N] sum, float[N] negated) {
        sum = Add(a, b)
        negated = Neg(a)
    }""")


def weights(size=64):
    return np.random.default_rng(0).standard_normal((size, size), np.float32) / size**0.5


def dense(size=64):
    """tanh(x @ weights(size))."""
    text = f"g (float[N,{size}] x) => (float[N,{size}] y) {{ h = MatMul(x, w)  y = Tanh(h) }}"
    return parse(text, w=weights(size))


def counter():
    """Adds 1 to x, `trips` times."""
    return parse("""g (int64 trips, float[1] x) => (float[1] y) {
        y = Loop(trips, , x) <body = b (int64 i, bool go, float[1] v) => (bool more, float[1] w) {
            more = Identity(go)
            one = Constant<value = float[1] {1}>()
            w = Add(v, one)
        }>
    }""")


FOREVER = {"trips": np.array(2**62), "x": np.zeros(1, np.float32)}


def floats(*values):
    return np.array(values, np.float32)
