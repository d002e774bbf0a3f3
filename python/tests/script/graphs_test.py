import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ortolan
from ortolan.script import BasePyModule, from_source
from ortolan.script import ir as I
from ortolan.script import relax as R
from ortolan.script import tir as T

WEIGHTS = np.arange(6, dtype=np.float32).reshape(3, 2)
Matrix = R.Tensor(("m", "n"), "float32")


@I.ir_module
class Graphs(BasePyModule):
    @T.prim_func
    def outer(a: T.Buffer(("m",)), b: T.Buffer(("n",)), c: T.Buffer(("m", "n")), k: T.float32):
        for i, j in T.grid(len(a), len(b)):
            c[i, j] = a[i] * b[j] * k

    @T.prim_func
    def histogram(x: T.Buffer(("n",), "int64"), counts: T.Buffer(("bins",), "int32")):
        for i in range(len(x)):
            counts[x[i]] += 1

    @R.function
    def dense(x: R.Tensor(("n", 3), "float32")) -> R.Tensor(("n", 2), "float32"):
        with R.dataflow():
            y = R.nn.relu(R.matmul(x, R.const(WEIGHTS)))
            R.output(y)
        return y

    @R.function
    def nested(x: R.Tensor(("rows", 3), "float32"), y: R.Tensor(("rows", 2), "float32")):
        rows = T.int64()
        cls = Graphs
        total = cls.dense(x) + y
        return total, (R.reshape(total, (rows * 2,)), x, rows)

    @R.function
    def kernel_node(a: R.Tensor(("n",), "float32"), b: R.Tensor(("m",), "float32")):
        c = R.call_tir(Graphs.outer, (a, -b), R.Tensor(("n", "m"), "float32"), tir_vars=[2.0])
        return R.reshape(c, (c.shape[1], c.shape[0]))

    @R.function
    def free_size(x: R.Tensor(("n",), "int64")):
        return R.call_dps_packed("histogram", (x,), out_sinfo=R.Tensor(("n + 1",), "int32"))

    @R.function
    def branch(x: Matrix):
        if R.sum(x) > 0:
            doubled = x * 2
            y = doubled
        else:
            y = x - 1
        if R.max(x) > 10:
            return y[:1]
        return y


@pytest.fixture(scope="module")
def module():
    return Graphs(ortolan.cpu())


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


@pytest.mark.parametrize("n", [1, 5])
def test_graphs_call_graphs(module, n):
    x, y = floats(n, 3), floats(n, 2)
    total, (flat, same, rows) = module.nested(x, y=y)
    assert_allclose(total, np.maximum(x @ WEIGHTS, 0) + y, atol=1e-5)
    assert_array_equal(flat, total.ravel())
    assert_array_equal(same, x)
    assert rows == n


def test_kernels_are_nodes(module):
    a, b = floats(2), floats(5)
    assert_array_equal(module.kernel_node(a, b), (np.outer(a, -b) * 2).reshape(5, 2))
    assert_array_equal(module.free_size([0, 3, 3]), [1, 0, 0, 2])


def test_a_kernels_error_leaves_the_graph_usable(module):
    with pytest.raises(ortolan.InvalidArgument, match='"histogram": index 9 is out of range'):
        module.free_size([9])
    assert_array_equal(module.free_size([1]), [0, 1])


def test_branches(module):
    ones = np.ones((2, 2), np.float32)
    assert_array_equal(module.branch(ones), ones * 2)
    assert_array_equal(module.branch(-ones), ones * -2)
    assert_array_equal(module.branch(ones * 20), [[40, 40]])


def test_arguments_are_checked(module):
    with pytest.raises(ValueError, match='"y".*must be 4, but is 1'):
        module.nested(floats(4, 3), floats(1, 2))
    with pytest.raises(TypeError, match='"x" must be float32.*float64'):
        module.dense(np.zeros((1, 3)))
    with pytest.raises(TypeError, match="takes 1 arguments"):
        module.dense()


def test_the_model_keeps_its_symbolic_shapes():
    onnx.checker.check_model(Graphs.nested.model, full_check=True)
    shapes = [output.type.tensor_type.shape for output in Graphs.nested.model.graph.output]
    dims = [[dim.dim_param or dim.dim_value for dim in shape.dim] for shape in shapes]
    assert dims == [["rows", 2], ["rows * 2"], ["rows", 3], []]


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@pytest.mark.parametrize(
    "expression, expected",
    [
        ("R.subtract(R.multiply(x, 2), R.divide(1, x))", lambda x: x * 2 - 1 / x),
        ("(x // 0.5, x % 0.75, abs(x) ** 0.5)", lambda x: (x // 0.5, x % 0.75, abs(x) ** 0.5)),
        ("R.astype(x * 9, 'int32') // -2", lambda x: (x * 9).astype(np.int32) // -2),
        ("R.where((x > 0) & (x != 1), x, 0)", lambda x: np.maximum(x, 0)),
        ("x @ R.permute_dims(x)", lambda x: x @ x.T),
        ("R.nn.linear(x, x, x[:, 0])", lambda x: x @ x.T + x[:, 0]),
        ("R.nn.softmax(x, axis=0)", lambda x: softmax(x, 0)),
        ("R.nn.silu(x)", lambda x: x / (1 + np.exp(-x))),
        ("R.LeakyRelu(x, alpha=2)", lambda x: np.where(x > 0, x, 2 * x)),
        ("R.nn.layer_norm(x, R.ones(4), None, -1, 0)", lambda x: ((x.T - x.mean(1)) / x.std(1)).T),
        ("(R.sum(x), R.max(x, 1), R.std(x, [0]))", lambda x: (x.sum(), x.max(1), x.std(0))),
        ("(R.argmax(x), R.argmin(x, axis=1))", lambda x: (x.argmax(), x.argmin(1))),
        ("R.Sum(x, x, x)", lambda x: x * 3),
        ("R.top_k(x, [2])", lambda x: (-np.sort(-x)[:, :2], np.argsort(-x)[:, :2])),
        ("R.clip(x, max=0.5)", lambda x: np.minimum(x, 0.5)),
        ("R.cumsum(x, 1)", lambda x: x.cumsum(1)),
        ("R.einsum(x, x, equation='ij,ij->i')", lambda x: (x * x).sum(1)),
        ("R.binarizer(x, threshold=0.5)", lambda x: (x > 0.5).astype(np.float32)),
        ("R.concat((x, x), 1)", lambda x: np.hstack([x, x])),
        ("R.stack([x, -x], axis=1)", lambda x: np.stack([x, -x], 1)),
        ("(*R.split(x, 2, axis=1), *R.split(x, [1]))", lambda x: (*np.hsplit(x, 2), x[:1], x[1:])),
        ("x[m // 2, None, ..., ::-2]", lambda x: x[1, None, ..., ::-2]),
        ("R.take(x, [3, 0], axis=1)", lambda x: x[:, [3, 0]]),
        ("R.broadcast_to(x[0], (m + 1, 4))", lambda x: np.broadcast_to(x[0], (4, 4))),
        ("R.zeros_like(x) + R.arange(4.0) / m", lambda x: x * 0 + np.arange(4, dtype="f") / 3),
        ("R.nn.conv2d(x[None, None], R.ones((1, 1, 3, 4)))", lambda x: x.sum().reshape(1, 1, 1, 1)),
        ("R.nn.max_pool2d(x[None, None], (3, 4))", lambda x: x.max().reshape(1, 1, 1, 1)),
    ],
)
def test_operators(expression, expected):
    module = from_source(
        "@I.ir_module\nclass Module:\n  @R.function\n"
        f"  def main(x: R.Tensor(('m', 4), 'float32')):\n    return {expression}"
    )()
    x = floats(3, 4)
    actual, wanted = module.main(x), expected(x)
    pairs = zip(actual, wanted, strict=True) if isinstance(wanted, tuple) else [(actual, wanted)]
    for left, right in pairs:
        assert_allclose(left, right, atol=1e-5, strict=True)
