"""Gathering, scattering and selection, against NumPy."""

import numpy as np
import pytest

from tests.operators.network.nodes import floats, ints, node
from tests.operators.tensor.samples import WIDTHS, pick, random_shape, sample

seeds = pytest.mark.parametrize("seed", range(40))
REDUCTIONS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
NUMBERS = [np.float32, np.float64, np.int32, np.int64, np.uint8]


def start(seed, types=WIDTHS, span=100, limit=60_000):
    rng = np.random.default_rng(seed)
    x = sample(rng, random_shape(rng, limit=limit), types[seed % len(types)], span)
    return rng, x, int(rng.integers(x.ndim))


def element_indices(rng, x, axis):
    shape = [rng.integers((size + 1) // 2, size + 1) for size in x.shape]
    shape[axis] += 1
    indices = rng.integers(-x.shape[axis], x.shape[axis], shape)
    where = list(np.indices(shape))
    where[axis] = indices
    return indices.astype(pick(rng, [np.int32, np.int64])), tuple(where)


def index_tuples(rng, sizes, shape):
    return np.stack([rng.integers(-size, size, shape) for size in sizes], axis=-1)


@seeds
def test_gather(seed):
    rng, x, axis = start(seed)
    size = x.shape[axis]
    indices = np.asarray(
        rng.integers(-size, size, pick(rng, [(), (size,), (2, 3)])), pick(rng, [np.int32, np.int64])
    )
    node("Gather", x, indices, axis=axis).expect(np.asarray(x.take(indices, axis)), tolerance=0)
    indices, where = element_indices(rng, x, axis)
    node("GatherElements", x, indices, axis=axis).expect(x[where], tolerance=0)


@seeds
def test_gather_nd(seed):
    rng, x, batch_dims = start(seed, limit=10_000)
    sizes = x.shape[batch_dims : rng.integers(batch_dims, x.ndim) + 1]
    indices = index_tuples(rng, sizes, (*x.shape[:batch_dims], 7))
    batches = np.indices(indices.shape[:-1])[:batch_dims]
    expected = x[(*batches, *np.moveaxis(indices, -1, 0))]
    node("GatherND", x, indices, batch_dims=batch_dims).expect(expected, tolerance=0)


@seeds
@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
def test_scatter(seed, reduction):
    rng, x, axis = start(seed, WIDTHS if reduction == "none" else NUMBERS, span=2, limit=20_000)
    tuples = index_tuples(rng, x.shape[: axis + 1], (2, 3))
    for op_type, (indices, where), attributes in [
        ("ScatterElements", element_indices(rng, x, axis), {"axis": axis}),
        ("ScatterND", (tuples, tuple(np.moveaxis(tuples, -1, 0))), {}),
    ]:
        updates, expected = sample(rng, x[where].shape, x.dtype, 2), x.copy()
        if reduction == "none":
            expected[where] = updates
        else:
            REDUCTIONS[reduction].at(expected, where, updates)
        node(op_type, x, indices, updates, reduction=reduction, **attributes).expect(
            expected, tolerance=0
        )


@seeds
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(seed, largest):
    rng, x, axis = start(seed, NUMBERS[:4], span=[3, 1000][seed % 3 > 0])
    axis = int(np.argmax(x.shape)) if seed % 4 else axis
    k = min(pick(rng, [0, 1, 2, 5, 40, 10**6]), x.shape[axis])
    order = np.argsort(-x if largest else x, axis, kind="stable").take(range(k), axis)
    node("TopK", x, ints(k), axis=axis, largest=largest, outputs=2).expect(
        np.take_along_axis(x, order, axis), order, tolerance=0
    )


def test_top_k_puts_nan_above_numbers_and_takes_the_zeros_as_equal():
    x = np.concatenate(
        [floats(0.0, -0.0), np.full(200, 5, np.float32), floats(np.inf, -np.nan, -0.0)]
    )
    node("TopK", x, ints(2), outputs=2).expect(floats(np.nan, np.inf), ints(203, 202))
    node("TopK", x, ints(3), largest=0, outputs=2).expect(floats(0, 0, 0), ints(0, 1, 204))


@seeds
def test_selection(seed):
    rng, x, axis = start(seed, [np.float32, np.bool_, np.int64], span=1, limit=2000)
    node("NonZero", x).expect(np.array(np.nonzero(x)))
    condition = sample(rng, x.shape[axis], np.bool_)
    node("Compress", x, condition, axis=axis).expect(np.compress(condition, x, axis))
    node("Compress", x, condition).expect(np.compress(condition, x))
    values, first, inverse, counts = np.unique(x, True, True, True, axis)
    node("Unique", x, axis=axis, outputs=4).expect(values, first, inverse.flatten(), counts)


def test_unique_takes_nan_as_one_value():
    node("Unique", floats(np.nan, 1, np.nan), outputs=[True, False, False, True]).expect(
        floats(1, np.nan), ints(1, 2)
    )


def test_non_zero_of_a_scalar_has_no_rows():
    node("NonZero", np.float32(3)).expect(np.zeros((0, 1), np.int64))


def test_one_hot_counts_from_the_end_since_opset_11():
    arguments = ints(-1, 5), np.int64(2), floats(0, 1)
    node("OneHot", *arguments).expect(np.float32([[0, 1], [0, 0]]))
    node("OneHot", *arguments, opset=9).expect(np.zeros((2, 2), np.float32))


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Gather", X, ints(2)), "index 2 is out of range for an axis of 2"),
        (node("Gather", X, ints(-(1 << 63))), "out of range"),
        (node("Gather", X[:0], ints(0)), "out of range"),
        (node("GatherElements", X, np.int32([[0, -4]]), axis=1), "index -4"),
        (node("GatherElements", X, np.zeros((1, 4), np.int64)), "do not fit"),
        (node("GatherND", X, ints(1, 3)), "index 3"),
        (node("GatherND", X, ints(0, 0, 0)), "do not fit"),
        (node("GatherND", X, np.int64(0)), "do not fit"),
        (node("ScatterND", X, ints(2), X[0]), "index 2"),
        (node("ScatterND", X, ints(0), X), "updates have shape"),
        (node("ScatterElements", X, np.int64([[2]]), X[:1, :1]), "index 2"),
        (node("TensorScatter", X[None], X[None], ints(1), opset=24), "cannot write"),
        (node("TopK", X, ints(4), outputs=2), "K is 4"),
        (node("OneHot", ints(0), np.int64(-1), floats(0, 1)), "depth"),
        (node("Compress", X, np.ones(3, bool), axis=0), "index 2"),
    ],
)
def test_errors(case, message):
    case.fails(message)
