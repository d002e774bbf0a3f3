"""The domain "ortolan", in ONNX Runtime and in our own host."""

import ctypes
import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import ortolan
from tests.plugins.support import assert_same, floats, model, session

RUNTIMES = pytest.mark.parametrize("runtime", [onnxruntime, ortolan], ids=lambda m: m.__name__)
DTYPES = {
    "float": np.float32,
    "double": np.float64,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
}
TOLERANCES = {"float": 2e-6, "double": 1e-12, "float16": 1e-3, "bfloat16": 8e-3}
erf = np.vectorize(math.erf, otypes=[np.float64])


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


CASES = {
    "Log": np.log,
    "Exp": np.exp,
    "Tanh": np.tanh,
    "Erf": erf,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Gelu": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    'Gelu<approximate="tanh">': lambda x: (
        x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    ),
    "LeakyRelu": lambda x: np.where(x < 0, x * np.float32(0.01), x),
    "LeakyRelu<alpha=0.25>": lambda x: np.where(x < 0, x / 4, x),
    "Softmax": lambda x: softmax(x, -1),
    "Softmax<axis=1>": lambda x: softmax(x, 1),
    "LogSoftmax<axis=0>": lambda x: np.log(softmax(x, 0)),
}


def plugin_session(runtime, graph):
    return session(runtime, ortolan.plugin_path(), model(graph, ortolan=1))


def run(runtime, call, kind, *inputs):
    """Casts inside the graph, as ONNX Runtime's binding has no bfloat16 arrays."""
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(DTYPES[kind]))
    names = [f"x{i}" for i in range(len(inputs))]
    graph = f"""g ({", ".join(f"double[] {name}" for name in names)}) => (double[] y) {{
        {" ".join(f"c{name} = Cast<to={number}>({name})" for name in names)}
        result = ortolan.{call}({", ".join(f"c{name}" for name in names)})
        y = Cast<to=11>(result) }}"""
    return plugin_session(runtime, graph).run(None, dict(zip(names, inputs)))[0]


def representable(x, kind):
    return x.astype(DTYPES[kind]).astype(np.float64)


@RUNTIMES
@pytest.mark.parametrize("kind", DTYPES)
@pytest.mark.parametrize("call", CASES)
def test_each_operator_at_each_type(runtime, kind, call):
    x = representable(np.abs(floats(3, 5, 19)) if call == "Log" else floats(3, 5, 19), kind)
    tolerance = TOLERANCES[kind]
    np.testing.assert_allclose(run(runtime, call, kind, x), CASES[call](x), tolerance, tolerance)


@RUNTIMES
@pytest.mark.parametrize("kind", DTYPES)
def test_layer_normalization(runtime, kind):
    x, scale, bias = (
        representable(floats(*s, seed=len(s)), kind) for s in [(4, 3, 9), (3, 9), (9,)]
    )
    normal = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 0.25)
    call = "LayerNormalization<axis=1, epsilon=0.25>"
    tolerance = {"rtol": 2 * TOLERANCES[kind], "atol": 2 * TOLERANCES[kind]}
    np.testing.assert_allclose(run(runtime, call, kind, x, scale), normal * scale, **tolerance)
    np.testing.assert_allclose(
        run(runtime, call, kind, x, scale, bias), normal * scale + bias, **tolerance
    )


@RUNTIMES
@pytest.mark.parametrize("shape", [(1,), (0, 4), (70001,), (7, 331, 61), (2, 3, 40000)])
@pytest.mark.parametrize("call", ["Tanh", "Softmax", "Softmax<axis=0>"])
def test_they_are_the_backends_kernels_however_the_input_is_cut(runtime, call, shape):
    graph = "g (float[] x) => (float[] y) {{ y = {}(x) }}"
    feed = {"x": floats(*shape)}
    expected = session(ortolan, None, model(graph.format(call))).run(None, feed)
    assert_same(plugin_session(runtime, graph.format(f"ortolan.{call}")).run(None, feed), expected)


@RUNTIMES
@pytest.mark.parametrize("scale_shape", [(61,), (331, 61)])
def test_layer_normalization_of_a_large_input_with_its_statistics(runtime, scale_shape):
    graph = """g (float[] x, float[] s) => (float[] y, float[] mean, float[] inverse) {{
        y, mean, inverse = {}LayerNormalization(x, s) }}"""
    feed = {"x": floats(7, 331, 61), "s": floats(*scale_shape)}
    expected = session(ortolan, None, model(graph.format(""))).run(None, feed)
    assert_same(plugin_session(runtime, graph.format("ortolan.")).run(None, feed), expected)


@RUNTIMES
def test_errors_reach_the_host(runtime):
    graph = "g (float[] x) => (float[] y) {{ y = ortolan.{}(x) }}"
    with pytest.raises(Exception, match='attribute "alpha" has the wrong type'):
        plugin_session(runtime, graph.format("LeakyRelu<alpha=1>"))
    with pytest.raises(Exception, match="axis 5"):
        plugin_session(runtime, graph.format("Softmax<axis=5>")).run(None, {"x": floats(3)})


@RUNTIMES
def test_log_of_special_values(runtime):
    log = plugin_session(runtime, "g (float[n] x) => (float[n] y) { y = ortolan.Log(x) }")
    x = np.array([0, -0.0, 1, np.inf, -np.inf, -1, -1e-45, np.nan], np.float32)
    expected = np.array([-np.inf, -np.inf, 0, np.inf] + [np.nan] * 4, np.float32)
    assert_same(log.run(None, {"x": x}), [expected])


def test_the_plugin_links_no_onnx_runtime():
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", script, ortolan.plugin_path()], text=True)
    assert "libortolan" in maps and "libonnxruntime" not in maps
    assert not hasattr(ctypes.CDLL(ortolan.plugin_path()), "OrtGetApiBase")
