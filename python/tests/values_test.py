"""What `run` takes and gives."""

import collections
import gc
import sys
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from onnx import TensorProto, helper

import ortolan
from python.tests import models

NUMERIC = [
    n for n in TensorProto.DataType.values() if n not in (TensorProto.UNDEFINED, TensorProto.STRING)
]
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)


def echo(model, value):
    return ortolan.InferenceSession(model).run(None, {"x": value})[0]


def echo_tensor(element, value):
    return echo(models.tensor_identity(element), value)


@pytest.mark.parametrize("element", NUMERIC, ids=TensorProto.DataType.Name)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 3)])
def test_every_element_type(element, shape):
    dtype = helper.tensor_dtype_to_np_dtype(element)
    x = np.resize(np.array([1, -1, 2]), shape).astype(dtype)
    y = echo_tensor(element, x)
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())
    assert y.flags.writeable and not np.shares_memory(x, y)


@pytest.mark.parametrize(
    "element", [TensorProto.INT4, TensorProto.INT2, TensorProto.BFLOAT16, TensorProto.FLOAT8E5M2]
)
def test_the_runtime_reads_ml_dtypes_as_numpy_does(element):
    name = TensorProto.DataType.Name(element).lower()
    model = models.parse(f"g ({name}[3] x) => (float[3] y) {{ y = Cast<to = 1>(x) }}", opset=25)
    x = np.array([-2, -1, 1]).astype(helper.tensor_dtype_to_np_dtype(element))
    assert echo(model, x).tolist() == [-2, -1, 1]


def test_unused_bits_are_cleared():
    stray = np.array([0, 2, 0xF1], np.uint8)
    assert echo_tensor(TensorProto.BOOL, stray.view(bool)).view(np.uint8).tolist() == [0, 1, 1]
    assert echo_tensor(TensorProto.UINT4, stray.view(ml_dtypes.uint4)).view(np.uint8).tolist() == [
        0,
        2,
        1,
    ]
    assert stray.tolist() == [0, 2, 0xF1]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.data(), hnp.array_shapes(min_dims=0, min_side=0), st.sampled_from("<>"))
def test_any_layout(data, shape, order):
    base = np.arange(np.prod(shape, dtype=int)).astype(order + "i4").reshape(shape)
    x = np.asarray(base[data.draw(hnp.basic_indices(shape, allow_newaxis=True))])
    x = x.transpose(data.draw(st.permutations(range(x.ndim))))
    np.testing.assert_array_equal(
        echo_tensor(TensorProto.INT32, x), x.astype(np.int32), strict=True
    )


def test_unaligned_read_only_and_broadcast_arrays():
    unaligned = np.frombuffer(b"\0" + models.floats(1, 2).tobytes(), np.float32, offset=1)
    assert echo_tensor(TensorProto.FLOAT, unaligned).tolist() == [1, 2]
    assert echo_tensor(TensorProto.FLOAT, np.broadcast_to(np.float32(3), 2)).tolist() == [3, 3]
    assert echo_tensor(TensorProto.INT64, np.array([1], np.longlong)).tolist() == [1]


@pytest.mark.parametrize("dtype", [object, str, np.dtypes.StringDType()])
def test_strings(dtype):
    words = [["a", ""], ["né\0e", "日本"]]
    y = echo_tensor(TensorProto.STRING, np.array(words, dtype).T)
    assert y.dtype == object and y.T.tolist() == words


def test_bytes_that_are_not_utf8_survive():
    once = echo_tensor(TensorProto.STRING, np.array([b"\xff", b"ok"], object))
    twice = echo_tensor(TensorProto.STRING, once)
    assert [text.encode(errors="surrogateescape") for text in twice] == [b"\xff", b"ok"]


@pytest.mark.parametrize(
    ("element", "value"),
    [
        (TensorProto.FLOAT, [[1, 2.5]]),
        (TensorProto.FLOAT, 3),
        (TensorProto.FLOAT, np.float32(3)),
        (TensorProto.INT32, [np.array([1, 2]), np.array([3, 4])]),
        (TensorProto.INT64, [2**62 + 1]),
        (TensorProto.INT64, []),
        (TensorProto.BOOL, (True, False)),
        (TensorProto.STRING, ["a", "b"]),
        (TensorProto.STRING, "a"),
    ],
)
def test_lists_and_scalars_take_the_declared_type(element, value):
    expected = np.array(value, helper.tensor_dtype_to_np_dtype(element))
    np.testing.assert_array_equal(echo_tensor(element, value), expected, strict=True)


@pytest.mark.parametrize(
    ("element", "value", "message"),
    [
        (TensorProto.INT32, np.array([1]), "int64.*int32|int32.*int64"),
        (TensorProto.INT32, [1.5], "cannot hold"),
        (TensorProto.INT32, [2**40], "int32"),
        (TensorProto.INT32, [np.array([2**40])], "cannot hold"),
        (TensorProto.FLOAT, [[1], [2, 3]], "inhomogeneous"),
        (TensorProto.STRING, [["a"], ["b", "c"]], "differ in length"),
        (TensorProto.FLOAT, object(), "not an array"),
        (TensorProto.FLOAT, np.zeros(1, "M8[s]"), "datetime64"),
        (TensorProto.FLOAT, np.zeros(1, ml_dtypes.float6_e2m3fn), "float6"),
    ],
)
def test_a_bad_value_is_named(element, value, message):
    with pytest.raises(ortolan.InvalidArgument, match=f'"x".*({message})'):
        echo_tensor(element, value)


def test_sequences():
    model = models.identity(helper.make_sequence_type_proto(FLOATS))
    assert [item.tolist() for item in echo(model, [models.floats(1), [[2, 3]]])] == [[1], [[2, 3]]]
    assert echo(model, []) == []
    with pytest.raises(ortolan.InvalidArgument, match="item 1 .* tensor.double"):
        echo(model, [models.floats(1), np.zeros(1)])
    with pytest.raises(ortolan.InvalidArgument, match='"x"'):
        echo(model, models.floats(1))


def test_optionals():
    session = ortolan.InferenceSession(models.identity(helper.make_optional_type_proto(FLOATS)))
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]
    assert session.run(None, {"x": models.floats(4)})[0].tolist() == [4]


@pytest.mark.parametrize("wrap", [dict, lambda entries: [entries]])
def test_maps(wrap):
    model = models.parse("""g (map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b", "c"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 8, 9]>(row)
    }""")
    assert echo(model, wrap({"c": 2, "a": 0.5})) == [{7: 0.5, 8: 0, 9: 2}]


def test_overridable_initializers():
    model = models.parse(
        "g (float[1] x, float[1] k) => (float[1] y) { y = Add(x, k) }", k=models.floats(10)
    )
    session = ortolan.InferenceSession(model)
    assert [arg.name for arg in session.get_inputs()] == ["x"]
    assert [arg.name for arg in session.get_overridable_initializers()] == ["k"]
    assert session.run(None, {"x": [1], "k": [2]})[0] == 3
    assert session.run(None, {"x": [1]})[0] == 11


def test_the_feed_may_be_any_mapping():
    session = ortolan.InferenceSession(models.add_and_negate())
    assert session.run(("sum",), collections.UserDict(a=[1], b=[2]))[0] == 3


def test_outputs_belong_to_the_caller():
    model = models.parse(
        "g () => (float[2] y, float[2] z) { y = Identity(k)  z = Identity(k) }",
        k=models.floats(1, 2),
    )
    with ortolan.InferenceSession(model) as session:
        y, z = session.run(None, {})
        y[:] = 0
        assert session.run(None, {})[0].tolist() == [1, 2]
    assert z.tolist() == [1, 2]


def test_contiguous_inputs_and_outputs_are_not_copied():
    # A copy would pass the limit, or be seen by tracemalloc.
    x = np.ones(1 << 20, np.float32)
    options = ortolan.SessionOptions()
    options.add_session_config_entry("ortolan.memory_limit", str(x.nbytes * 3 // 2))
    session = ortolan.InferenceSession(
        models.parse("g (float[N] x) => (float[N] y) { y = Neg(x) }"), options
    )
    tracemalloc.start()
    (y,) = session.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes // 10 and not y.flags.owndata and y[-1] == -1


def test_runs_keep_no_reference():
    session = ortolan.InferenceSession(models.add_and_negate())
    a = models.floats(1)
    dtype_references = sys.getrefcount(a.dtype)
    for _ in range(100):
        session.run(None, {"a": a, "b": a})
        with pytest.raises(ortolan.InvalidArgument):
            session.run(None, {"a": a, "b": "text"})
    watch = weakref.ref(a)
    del a
    gc.collect()
    assert watch() is None
    assert abs(sys.getrefcount(np.dtype(np.float32)) - dtype_references) < 50


class Foreign:
    """A tensor of another library, which speaks only DLPack."""

    def __init__(self, array):
        self.value = ortolan.OrtValue.ortvalue_from_numpy(array)

    def __dlpack__(self, stream=None):
        return self.value.__dlpack__()


@pytest.mark.parametrize(
    "element", [TensorProto.FLOAT, TensorProto.BOOL, TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN]
)
def test_dlpack(element):
    x = np.array([0, 1, 2]).astype(onnx.helper.tensor_dtype_to_np_dtype(element))
    assert echo_tensor(element, Foreign(x)).tobytes() == x.tobytes()
    for source in (Foreign(x), Foreign(x).value, Foreign(x).value.to_dlpack()):
        view = ortolan.OrtValue.from_dlpack(source).numpy()
        assert view.dtype == x.dtype and np.shares_memory(view, x)
