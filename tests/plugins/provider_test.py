"""OrtolanExecutionProvider in ONNX Runtime."""

import concurrent.futures
import json
import os

import numpy as np
import onnx
import onnxruntime
import pytest

import ortolan
from tests.plugins.provider import PROVIDER, provider_options
from tests.plugins.support import floats, model

X = floats(4, 6)


@pytest.fixture
def compare(tmp_path):
    """Checks the results against ONNX Runtime's, and returns who ran what, in order."""

    def run(proto, library=None, **feed):
        plain, options = onnxruntime.SessionOptions(), provider_options()
        options.enable_profiling = True
        options.profile_file_prefix = str(tmp_path / "profile")
        for each in (plain, options) if library else ():
            each.register_custom_ops_library(os.path.abspath(library))
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
        expected = onnxruntime.InferenceSession(proto.SerializeToString(), plain).run(None, feed)
        for ours, theirs in zip(session.run(None, feed), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
        with open(session.end_profiling()) as file:
            events = [event["args"] for event in json.load(file) if event["cat"] == "Node"]
        return ["ortolan" if e["provider"] == PROVIDER else e["op_name"] for e in events]

    return run


def with_weights(proto, **weights):
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    return proto


def test_a_supported_graph_becomes_one_node(compare):
    graph = """g (float[n,3,h,w] x) => (float[n,10] y, int64[n] best) {
        c = Conv<pads=[1,1,1,1], auto_pad="NOTSET">(x, k)
        r = LeakyRelu<alpha=0.1>(c)
        p = GlobalAveragePool(r)
        f = Flatten(p)
        m = MatMul(f, d)
        s = Shape(m)
        half = ConstantOfShape<value=float[1] {0.5}>(s)
        y = Mul(m, half)
        best = ArgMax<axis=1, keepdims=0>(y) }"""
    proto = with_weights(model(graph), k=floats(8, 3, 3, 3), d=floats(8, 10))
    assert compare(proto, x=floats(2, 3, 9, 7)) == ["ortolan"]


def test_an_unsupported_node_splits_the_graph(compare):
    graph = """g (float[4,6] x) => (float[4,6] y) {
        a = Sin(x)  b = test.Copy(a)  c = Cos(a)  y = Add(b, c) }"""
    order = compare(model(graph), "abi/host/libtest_library.so", x=X)
    assert order == ["ortolan", "Copy", "ortolan"]


def test_sequences_and_strings_stay_with_the_host(compare):
    graph = """g (float[4,6] x, string[6] text) => (float[1,6] y) <int64 i = {1}> {
        rows = SplitToSequence(x)  row = SequenceAt(rows, i)
        numbers = Cast<to=1>(text)  y = Mul(row, numbers) }"""
    order = compare(model(graph), x=X, text=np.array(list("123456"), object))
    assert sorted(order) == ["Cast", "SequenceAt", "SplitToSequence", "ortolan"]


def test_control_flow_stays_with_the_host(compare):
    graph = """g (float[4,6] x, bool c) => (float[4,6] y) {
        a = Sin(x)
        b = If(c) <then_branch = t () => (float[4,6] p) { p = Mul(a, w) },
                   else_branch = e () => (float[4,6] q) { q = Cos(a) }>
        y = Add(a, b) }"""
    order = compare(with_weights(model(graph), w=floats(4, 6, seed=1)), x=X, c=np.array(True))
    body = "ortolan" if int(onnxruntime.__version__.split(".")[1]) >= 25 else "Mul"
    assert order == ["ortolan", body, "If", "ortolan"]


def test_omitted_repeated_and_overridable_inputs(compare):
    graph = """g (float[4,6] x, float top) => (float[4,6] y) {
        square = Mul(x, x)  y = Clip(square, "", top) }"""
    proto = with_weights(model(graph), top=np.array(0.5, np.float32))
    assert compare(proto, x=X) == ["ortolan"]
    assert compare(proto, x=X, top=np.array(0.1, np.float32)) == ["ortolan"]


def test_outputs_whose_size_depends_on_data(compare):
    proto = model("g (float[n] x) => (int64[1,m] y) { y = NonZero(x) }")
    for x in ([0, 1, 0, 2], [0, 0], []):
        assert compare(proto, x=np.array(x, np.float32)) == ["ortolan"]


def test_a_failed_run_leaves_the_session_usable_from_many_threads():
    proto = model("g (float[4,6] x, int64[n] i) => (float[n,6] y) { [it] y = Gather(x, i) }")
    session = onnxruntime.InferenceSession(proto.SerializeToString(), provider_options())
    session.disable_fallback()
    with pytest.raises(Exception, match=r'node "it" \(Gather\)'):
        session.run(None, {"x": X, "i": np.array([9])})
    indices = [np.arange(n % 9) % 4 for n in range(100)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: session.run(None, {"x": X, "i": i})[0], indices)
        assert all(np.array_equal(y, X[i]) for y, i in zip(results, indices))


@pytest.mark.parametrize(
    ("option", "message"),
    [({"threads": "many"}, "many"), ({"backend": "gpu"}, "gpu"), ({"speed": "9"}, "speed")],
)
def test_bad_options_are_refused(option, message):
    proto = model("g (float[1] x) => (float[1] y) { y = Sin(x) }")
    with pytest.raises(Exception, match=message):
        onnxruntime.InferenceSession(
            proto.SerializeToString(), provider_options(**option), enable_fallback=False
        )


def test_options_reach_the_backend():
    proto = model("g (float[n] x) => (float[n] y) { y = Exp(x) }")
    feed = {"x": floats(1000)}
    options = provider_options(backend="reference", threads="1")
    (y,) = onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feed)
    assert np.array_equal(
        y, ortolan.InferenceSession(proto, backend="reference").run(None, feed)[0]
    )
