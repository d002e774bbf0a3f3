"""One custom-op library in ONNX Runtime and in Ortolan."""

import concurrent.futures
import os
import pickle
import shutil

import numpy as np
import onnxruntime
import pytest

import ortolan
from tests.plugins.support import assert_same, floats, model, session

LIBRARY = os.path.abspath("abi/host/libtest_library.so")
ATTRIBUTES = 'f=0.5, s="text", ints=[1,2], floats=[1.5,2.5], strings=["a","bc"]'
X = floats(2, 3)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Runs a graph in both runtimes, and returns the results if they are the same."""
    # The library keeps one table of functions, so each runtime needs its own copy.
    copy = shutil.copy(LIBRARY, tmp_path_factory.mktemp("library"))

    def run(graph, **feed):
        proto = model(graph)
        config = {"test.key": "value"}
        ours = session(ortolan, LIBRARY, proto, **config).run(None, feed)
        assert_same(ours, session(onnxruntime, copy, proto, **config).run(None, feed))
        return ours

    return run


def load(graph, **options):
    return session(ortolan, LIBRARY, model(graph), **options)


def test_a_kernel_learns_the_same_of_its_node(both):
    (lines,) = both(
        f"""g (float[rows,3] x) => (string[n] y) <float[2] w = {{7, 8}}> {{
            [it] y = test.Describe<i=4, t=float[2] {{5, 6}}, {ATTRIBUTES}>(x, w) }}""",
        x=X,
    )
    assert {"it", "1:-1,3,rows,,", "7,8,", "5,6,", "value"} <= set(lines)


@pytest.mark.parametrize("version", range(1, 25))
def test_every_descriptor_version(both, version):
    graph = f"g (float[2,3] x) => (int64[1] y) {{ y = test.Version{version}(x) }}"
    assert both(graph, x=X)[0] == version


def test_overloads(both):
    graph = """g (float[2,3] x, int64[1] i) => (int64[1] a, int64[1] b, int64[1] c) {
        a = test.ByType(x)  b = test.ByType(i)  c = test.ByProvider(x) }"""
    assert np.concatenate(both(graph, x=X, i=np.array([0]))).tolist() == [1, 2, 2]


@pytest.mark.parametrize(("opset", "tag"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_overloads_by_opset(opset, tag):
    # ONNX Runtime takes the first range whatever the model imports.
    proto = model("g (float[2,3] x) => (int64[1] y) { y = test.ByOpset(x) }", test=opset)
    assert session(ortolan, LIBRARY, proto).run(None, {"x": X})[0] == tag


@pytest.mark.parametrize(
    "call",
    [
        "seen = test.Presence(x)",
        'seen = test.Presence(x, "", x)',
        'seen, "", unused = test.Presence(x, x)',
        "seen, a, b = test.Presence(x, x, x)",
    ],
)
def test_optional_arguments(both, call):
    both(f"g (float[2,3] x) => (int64[n] seen) {{ {call} }}", x=X)


def test_only_an_optional_output_that_nothing_reads_may_stay_unset(both):
    graph = "g (float[2,3] x) => (float[2,3] {}) {{ a, b = test.{}(x) }}"
    assert_same(both(graph.format("a", "OnlyFirst"), x=X), [X])
    for output, operator in [("b", "OnlyFirst"), ("a", "OnlyFirstOfRequired")]:
        with pytest.raises(ortolan.Fail, match='did not set output 1 "b"'):
            load(graph.format(output, operator)).run(None, {"x": X})


def test_variadic_arguments_of_mixed_types(both):
    feed = {
        "a": np.array(["", "naïve", "x" * 100], object),
        "b": np.array([True, False]),
        "c": X.astype(np.float16),
        "d": np.zeros((0, 3), np.int32),
    }
    graph = """g (string[3] a, bool[2] b, float16[2,3] c, int32[n,3] d)
        => (string[3] p, bool[2] q, float16[2,3] r, int32[n,3] s) {
        p, q, r, s = test.CopyAll(a, b, c, d) }"""
    assert_same(both(graph, **feed), list(feed.values()))


def test_four_bit_elements_are_packed_for_the_plugin():
    graph = """g (float[5] x) => (float[5] y) {
        q = Cast<to=22>(x)  c = test.Copy(q)  y = Cast<to=1>(c) }"""
    x = np.array([-8, -1, 0, 3, 7], np.float32)
    assert_same(session(ortolan, LIBRARY, model(graph, **{"": 21})).run(None, {"x": x}), [x])


def test_the_lite_api(both):
    graph = "g (float[2,3] x) => (float[2,3] y) <float[1] k = {2}> { y = test.LiteScale(x, k) }"
    assert_same(both(graph, x=X), [2 * X])


def test_the_shape_function_decides_a_type(both):
    graph = f"""g (float[2,3] x) => (int64[2,3] y) {{
        ones = test.Ones<to=7, {ATTRIBUTES}>(x)  y = Neg(ones) }}"""
    assert_same(both(graph, x=X), [np.full((2, 3), -1)])


def test_the_shape_function_checks_shapes_that_show_only_in_a_run():
    graph = f"""g (float[n] x, int64[k] s) => (int64[a,b] y) {{
        r = Reshape(x, s)  y = test.Ones<to=7, {ATTRIBUTES}>(r) }}"""
    ones = load(graph)
    with pytest.raises(ortolan.Fail, match="shape inference.*Ones takes a matrix"):
        ones.run(None, {"x": X.ravel(), "s": np.array([6])})
    assert ones.run(None, {"x": X.ravel(), "s": np.array([3, 2])})[0].shape == (3, 2)


def test_a_type_that_the_shape_function_contradicts_never_reaches_the_kernel():
    graph = f"""g (float[2,3] x) => (float[2,3] y) {{
        r = Neg(x)  ones = test.Ones<to=7, {ATTRIBUTES}>(r)  y = Neg(ones) }}"""
    with pytest.raises(ortolan.Fail, match="makes output 0 int64.*declare its type"):
        load(graph).run(None, {"x": X})


@pytest.mark.parametrize("batches", [0, 1, 7, 10**6])
def test_parallel_for_scratch_and_allocators(both, batches):
    x = floats(1001)
    graph = f"g (float[n] x) => (float[n] y) {{ y = test.ParallelSquare<batches={batches}>(x) }}"
    assert_same(both(graph, x=x), [x * x])


def test_a_kernel_invokes_standard_operators(both):
    graph = "g (float[n] x) => (float[2] v, int64[2] i) { v, i = test.SmallestClipped(x) }"
    values, indices = both(graph, x=np.array([9, 5, -1, 4], np.float32))
    assert (values.tolist(), indices.tolist()) == ([-1, 3], [2, 0])


def test_custom_nodes_in_subgraphs_and_functions(both):
    graph = """g (float[2,3] x, int64 n, bool go) => (float[2,3] y) <float[1] k = {2}> {
        looped = Loop(n, go, x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
            d = Identity(c)
            w = If(c) <then_branch = t () => (float[2,3] p) { p = test.LiteScale(v, k) },
                       else_branch = e () => (float[2,3] q) { q = test.Copy(x) }> }>
        y = local.Twice(looped, k) }
        <domain: "local", opset_import: ["test" : 1]>
        Twice (a, k) => (b) { b = test.LiteScale(a, k) }"""
    proto = model(graph, local=1)
    feed = {"x": X, "n": np.array(3), "go": np.array(True)}
    assert_same(session(ortolan, LIBRARY, proto).run(None, feed), [16 * X])


def test_a_kernel_is_made_once_and_sees_the_callers_memory():
    books = load("g (float[n] x) => (int64[4] y) { y = test.Bookkeeping(x) }")
    counts = set()
    for call, size in enumerate([3, 3, 1000, 5], 1):
        x = floats(size)
        (y,) = books.run(None, {"x": x})
        counts.add(y[0])
        assert y[1:].tolist() == [call, x.ctypes.data, y.ctypes.data]
    assert len(counts) == 1


def test_a_kernel_writes_straight_into_a_preallocated_output():
    books = load("g (float[n] x) => (int64[m] y) { y = test.Bookkeeping(x) }")
    binding, y = books.io_binding(), np.zeros(4, np.int64)
    binding.bind_cpu_input("x", floats(3))
    binding.bind_output("y", "cpu", 0, np.int64, [4], y.ctypes.data)
    books.run_with_iobinding(binding)
    assert y[3] == y.ctypes.data
    binding.bind_output("y", "cpu", 0, np.int64, [2], y.ctypes.data)
    with pytest.raises(ortolan.InvalidArgument, match=r"shape \[4\].*shape \[2\]"):
        books.run_with_iobinding(binding)


def test_concurrent_runs_share_one_kernel():
    square = load("g (float[n] x) => (float[n] y) { y = test.ParallelSquare<batches=0>(x) }")
    inputs = [floats(1 + i % 7 * 100, seed=i) for i in range(100)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: square.run(None, {"x": x})[0], inputs))
    assert_same(results, [x * x for x in inputs])


def test_logging(capfd):
    load("g (float[2,3] x) => (float[2,3] y) { y = test.Logging(x) }").run(None, {"x": X})
    log = capfd.readouterr().err
    assert "logged at creation" in log and "logged in a run" in log and "too quiet" not in log


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (1, ortolan.InvalidArgument, "the kernel declines"),
        (2, ortolan.RuntimeException, "the kernel throws"),
        (3, ortolan.RuntimeException, "unknown type"),
        (4, ortolan.Fail, 'did not set output 0 "y"'),
        (5, ortolan.Fail, r"\[-1\]"),
        (6, ortolan.Fail, r"already has shape \[2\]"),
        (7, ortolan.Fail, "a task throws"),
    ],
)
def test_a_kernel_that_fails_leaves_the_session_usable(fault, error, message):
    kernel = load("g (int64 fault) => (float[n] y) { [it] y = test.Misbehave(fault) }")
    with pytest.raises(error, match=f'node "it".*libtest_library.so.*"Misbehave".*{message}'):
        kernel.run(None, {"fault": np.array(fault)})
    assert kernel.run(None, {"fault": np.array(0)})[0] == 1


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (float[1] x) => (float[1] y) { y = test.Uncreatable(x) }", "no kernel today"),
        (
            "g (double[1] x) => (int64[1] y) { y = test.ByType(x) }",
            r'"ByType" as \(float\) -> \(int64\).*input 0 is double.*\(int64\) -> \(int64\)',
        ),
        ("g (double[1] x) => (float[1] y) { y = test.Copy(x) }", "declares output 0"),
    ],
)
def test_a_node_that_cannot_run_is_refused_at_load(graph, message):
    with pytest.raises(ortolan.Fail, match=f"libtest_library.so.*{message}"):
        load(graph)


def test_a_missing_library_is_reported_as_it_is_registered(tmp_path):
    with pytest.raises(ortolan.Fail, match="absent.so.*no such file"):
        ortolan.SessionOptions().register_custom_ops_library(tmp_path / "absent.so")


COPY = model("g (float[2,3] x) => (float[2,3] y) { y = test.Copy(x) }")


def test_a_model_cannot_name_a_library():
    proto = model(f'g (float[1] x) => (float[1] y) {{ y = test.Copy<library="{LIBRARY}">(x) }}')
    with pytest.raises(ortolan.NotImplemented, match="Copy"):
        ortolan.InferenceSession(proto)


def test_custom_op_session(monkeypatch):
    options = ortolan.SessionOptions()
    monkeypatch.chdir(os.path.dirname(LIBRARY))
    with ortolan.CustomOpSession(COPY, options, library="libtest_library.so") as copy:
        assert_same(copy.run(None, {"x": X}), [X])
    with pytest.raises(ortolan.Fail, match="closed"):
        copy.run(None, {"x": X})
    with pytest.raises(ortolan.NotImplemented):
        ortolan.InferenceSession(COPY, options)


def test_a_saved_model_keeps_its_custom_nodes(tmp_path):
    options = ortolan.SessionOptions(optimized_model_filepath=tmp_path / "saved.onnx")
    ortolan.CustomOpSession(COPY, options, library=LIBRARY)
    saved = ortolan.CustomOpSession(tmp_path / "saved.onnx", library=[LIBRARY])
    assert [node.op_type for node in saved.placements()] == ["Copy"]


def test_options_with_a_library_can_be_pickled():
    options = ortolan.SessionOptions()
    for _ in range(2):
        options.register_custom_ops_library(LIBRARY)
    copy = ortolan.InferenceSession(COPY, pickle.loads(pickle.dumps(options)))
    assert_same(copy.run(None, {"x": X}), [X])
