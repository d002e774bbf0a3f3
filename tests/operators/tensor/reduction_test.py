"""Reductions, against NumPy."""

import numpy as np
import pytest

from tests.operators.network.nodes import floats, ints, node
from tests.operators.tensor.samples import random_shape, sample

seeds = pytest.mark.parametrize("seed", range(40))
NUMBERS = [np.float32, np.float64, np.int32, np.int64]
EXACT = {
    "ReduceSum": np.sum,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, **where: np.abs(x).sum(**where),
    "ReduceSumSquare": lambda x, **where: (x * x).sum(**where),
    "ReduceMean": np.mean,
    "ReduceL2": lambda x, **where: np.sqrt((x * x).sum(**where)),
}


def start(seed):
    rng = np.random.default_rng(seed)
    x = sample(rng, random_shape(rng), NUMBERS[seed % 4], 9)
    return rng, x, int(rng.integers(-x.ndim, x.ndim))


@seeds
def test_any_axes(seed):
    rng, x, _ = start(seed)
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
    keep = bool(rng.integers(2))

    def check(op_type, x, function):
        expected = np.asarray(function(x.astype(np.float64), axis=tuple(axes), keepdims=keep))
        node(op_type, x, axes, keepdims=keep).expect(expected.astype(x.dtype), tolerance=1e-6)

    for op_type, function in EXACT.items():
        check(op_type, x, function)
    check("ReduceProd", np.where(x < 0, -1, 1).astype(x.dtype), np.prod)
    if x.dtype.kind == "f":
        check("ReduceLogSum", np.abs(x) + 2, lambda x, **where: np.log(x.sum(**where)))
        check("ReduceLogSumExp", 20 * x, lambda x, **where: np.log(np.exp(x).sum(**where)))


@seeds
def test_arg_reductions(seed):
    _, x, axis = start(seed)
    if x.dtype.kind == "f" and seed % 8 < 4:
        x[x == 3] = np.nan
    for op_type, function in ("ArgMax", np.argmax), ("ArgMin", np.argmin):
        node(op_type, x, axis=axis).expect(function(x, axis, keepdims=True))
        last = x.shape[axis] - 1 - function(np.flip(x, axis), axis, keepdims=True)
        node(op_type, x, axis=axis, select_last_index=1).expect(last)


@seeds
def test_cumulative(seed):
    rng, x, axis = start(seed)
    exclusive, reverse = rng.integers(2, size=2).tolist()
    node("CumSum", x, np.int64(axis), exclusive=exclusive, reverse=reverse).matches_ort(0)
    signs = np.where(x < 0, -1, 1).astype(x.dtype)
    node("CumProd", signs, np.int32(axis), opset=26).expect(np.cumprod(signs, axis, x.dtype))


@pytest.mark.parametrize(
    ("op_type", "dtype", "identity"),
    [
        ("ReduceSum", np.float32, 0),
        ("ReduceProd", np.float32, 1),
        ("ReduceMax", np.float32, -np.inf),
        ("ReduceMin", np.float32, np.inf),
        ("ReduceMean", np.float32, np.nan),
        ("ReduceLogSumExp", np.float32, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMin", np.int32, 2**31 - 1),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMin", np.bool_, True),
        ("ReduceMax", np.bool_, False),
    ],
)
def test_an_empty_axis_gives_the_identity(op_type, dtype, identity):
    for rows in 1, 2, 70:
        node(op_type, np.zeros((rows, 0), dtype), ints(1), keepdims=0).expect(
            np.full(rows, identity, dtype)
        )


@pytest.mark.parametrize("op_type", ["ReduceMax", "ReduceMin", "ReduceSum", "ReduceLogSumExp"])
def test_nan_at_any_position_survives(op_type):
    for length in range(1, 71):
        x = np.where(np.eye(length), np.nan, 1).astype(np.float32)
        for axis in 0, 1:
            node(op_type, x, ints(axis), keepdims=0).expect(np.full(length, np.nan, np.float32))


def test_log_sum_exp_of_infinities():
    x = np.float32([[-np.inf, -np.inf], [np.inf, 1], [-np.inf, 2]])
    node("ReduceLogSumExp", x, ints(1), keepdims=0).expect(floats(-np.inf, np.inf, 2))


@pytest.mark.parametrize("shape", [(3_000_000,), (1_000_000, 3)])
def test_long_sums_stay_accurate(shape):
    x = np.full(shape, 0.1, np.float32)
    node("ReduceMean", x, ints(0)).expect(x[:1], tolerance=1e-5)


def test_large_integers_are_exact():
    x = ints(2**62 + 1, -3, 2**40)
    node("ReduceSum", x).expect(x.sum(keepdims=True))
    node("ReduceMax", x).expect(x[:1])
    node("ReduceMean", np.int32([2**31 - 1] * 3)).expect(np.int32([2**31 - 1]))


def test_no_axes_can_mean_none():
    node("ReduceSumSquare", floats(2, -3), noop_with_empty_axes=1).expect(floats(4, 9))


def test_errors():
    node("ReduceSum", floats(1), ints(1)).fails("axis 1 is out of range")
    node("ArgMax", floats()).fails("no element")
    node("CumSum", floats(1), ints(0, 0)).fails("one element")
