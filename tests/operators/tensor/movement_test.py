"""Shapes and data movement, against NumPy."""

import itertools

import numpy as np
import pytest

from tests.operators.network.nodes import floats, ints, node
from tests.operators.tensor.samples import WIDTHS, broadcastable, pick, random_shape, sample

LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
seeds = pytest.mark.parametrize("seed", range(60))


def start(seed, least_rank=1, limit=150_000):
    rng = np.random.default_rng(seed)
    dtype = [*WIDTHS, np.float32, object][seed % 7]
    shape = random_shape(rng, least_rank, limit // 100 if dtype is object else limit)
    return rng, sample(rng, shape, dtype)


def exactly(case, *expected):
    case.expect(*expected, tolerance=0)


@seeds
def test_transpose(seed):
    rng, x = start(seed, 2)
    perm = rng.permutation(x.ndim).tolist()
    exactly(node("Transpose", x, perm=perm), x.transpose(perm))


@pytest.mark.parametrize("dtype", WIDTHS)
def test_transposed_tiles_and_their_edges(dtype):
    rng = np.random.default_rng(0)
    for shape in itertools.product([2, 3, 4, 5, 16, 37, 300, 1024], repeat=2):
        x = sample(rng, shape, dtype)
        exactly(node("Transpose", x), x.T)


@pytest.mark.parametrize("shape", [(1, 3, 150, 151), (2, 67, 19, 23)])
def test_channels_last_and_back(shape):
    x = sample(np.random.default_rng(0), shape)
    last = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    exactly(node("Transpose", x, perm=[0, 2, 3, 1]), last)
    exactly(node("Transpose", last, perm=[0, 3, 1, 2]), x)


@seeds
def test_slice(seed):
    rng, x = start(seed)
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
    index = [slice(None)] * x.ndim
    for axis in axes:
        size, step = x.shape[axis], pick(rng, [1, 1, 1, 2, 3, -1, -2, LOWEST, HIGHEST])
        near, far = int(rng.integers(size // 3 + 1)), pick(rng, [-1, size, HIGHEST])
        index[axis] = (
            slice(near, far, step) if step > 0 else slice(far, pick(rng, [near, LOWEST]), step)
        )
    starts, ends, steps = (
        ints(*[getattr(index[a], part) for a in axes]) for part in ("start", "stop", "step")
    )
    exactly(node("Slice", x, starts, ends, axes - x.ndim, steps), x[tuple(index)])


@seeds
def test_expand_and_tile(seed):
    rng, full = start(seed)
    x = sample(
        rng, broadcastable(rng, list(full.shape)), object if full.dtype == object else full.dtype
    )
    exactly(node("Expand", x, ints(*full.shape)), np.broadcast_to(x, full.shape))
    repeats = rng.integers(1, 3, x.ndim)
    exactly(node("Tile", x, repeats), np.asarray(np.tile(x, repeats)))


@seeds
def test_split_and_concat(seed):
    rng, x = start(seed)
    axis = int(rng.integers(-x.ndim, x.ndim))
    parts = np.split(x, np.sort(rng.integers(x.shape[axis] + 1, size=rng.integers(1, 5))), axis)
    sizes = ints(*[part.shape[axis] for part in parts])
    exactly(node("Split", x, sizes, axis=axis, outputs=len(parts)), *parts)
    exactly(node("Concat", *parts, axis=axis), x)


@seeds
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(seed, mode):
    rng, x = start(seed, limit=20_000)
    pads = rng.choice([0, 0, 0, 0, 1, 2, 5, -1], (x.ndim, 2))
    pads[np.array(x.shape) < 3] = np.abs(pads[np.array(x.shape) < 3]) % 3
    kept = x[tuple(slice(max(-a, 0), size + min(b, 0)) for (a, b), size in zip(pads, x.shape))]
    value = x.flatten()[:1].reshape(())
    extra = {"constant_values": value} if mode == "constant" else {}
    expected = np.pad(kept, pads.clip(0), mode, **extra)
    exactly(node("Pad", x, pads.T.flatten(), value, mode=mode), expected)


def test_wrap_pad_longer_than_its_axis():
    exactly(node("Pad", floats(1, 2, 3), ints(4, 0), mode="wrap"), floats(3, 1, 2, 3, 1, 2, 3))


def test_pad_of_nothing():
    exactly(
        node("Pad", np.zeros((2, 0), np.float32), ints(0, 1, 0, 1)), np.zeros((2, 2), np.float32)
    )
    exactly(node("Pad", floats(1, 2), ints(-3, 2), np.float32(7)), floats(7))


@pytest.mark.parametrize("block", [2, 3, 4])
def test_depth_and_space(block):
    x = sample(np.random.default_rng(0), (2, 3 * block * block, 5 * block, 11 * block))
    node("SpaceToDepth", x, blocksize=block).matches_ort(0)
    for mode in "DCR", "CRD":
        node("DepthToSpace", x, blocksize=block, mode=mode).matches_ort(0)


@pytest.mark.parametrize("k", [LOWEST, -2, 0, 1, 500, HIGHEST])
def test_trilu(k):
    x = sample(np.random.default_rng(0), (3, 90, 101))
    near = min(max(k, -1000), 1000)
    exactly(node("Trilu", x, np.int64(k)), np.triu(x, near))
    exactly(node("Trilu", x, np.int64(k), upper=0), np.tril(x, near))


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0)])
def test_empty_tensors(shape):
    x = np.zeros(shape, np.float32)
    exactly(node("Transpose", x), x.T)
    exactly(node("Slice", x, ints(-1, 1), ints(LOWEST, 9), ints(0, 1), ints(-1, 1)), x[::-1, 1:])
    exactly(node("Tile", x, ints(2, 2, 2)), np.tile(x, (2, 2, 2)))
    exactly(node("Expand", x, ints(2, 1, 1, 1)), np.stack([x, x]))
    exactly(node("Pad", x, ints(1, 1, 1, 0, 0, 0)), np.pad(x, (1, 0)))
    exactly(node("Where", x > 0, x, floats(1)), x)
    exactly(node("ScatterElements", x, x.astype(np.int64), x), x)
    exactly(node("NonZero", x), np.zeros((3, 0), np.int64))
    for axis, size in enumerate(shape):
        exactly(node("Concat", x, x, axis=axis), np.concatenate([x, x], axis))
        exactly(node("Split", x, ints(0, size), axis=axis, outputs=2), x.take([], axis), x)
        exactly(node("Gather", x, ints(), axis=axis), x.take([], axis))
        exactly(node("ReduceSum", x, ints(axis), keepdims=0), x.sum(axis))
        exactly(node("CumSum", x, np.int64(axis)), x)
        exactly(
            node("TopK", x, ints(0), axis=axis, outputs=2),
            x.take([], axis),
            x.take([], axis).astype(np.int64),
        )


def test_concat_ignores_inputs_that_add_nothing():
    x = np.ones((2, 3), np.float32)
    node("Concat", np.ones((1, 0), np.float32), x, axis=1).matches_ort(0)
    exactly(node("Concat", floats(), x, axis=1), x)


def test_old_opsets():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    exactly(node("Reshape", x, shape=[0, -1, 1], opset=1), x[..., None])
    exactly(node("Concat", x, x, opset=1), np.hstack([x, x]))
    exactly(node("Tile", x, floats(2), floats(0), opset=1), np.vstack([x, x]))
    exactly(node("Split", x, floats(1, 2), axis=1, outputs=2, opset=1), x[:, :1], x[:, 1:])
    exactly(node("Pad", x, paddings=[0, 1, 0, 0], opset=1), np.pad(x, [(0, 0), (1, 0)]))
    exactly(node("Slice", x, starts=[1], ends=[9], axes=[1], opset=9), x[:, 1:])
    exactly(node("Dropout", x, outputs=2, opset=7), x, np.ones_like(x))


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Reshape", X, ints(4, -1)), r"cannot reshape \[2,3\] to \[4,-1\]"),
        (node("Reshape", X, ints(-1, -1)), "only one dimension"),
        (node("Reshape", X, ints(1 << 62, 1 << 62, -1)), "numbers of elements differ"),
        (node("Reshape", X, ints(2, 3, 0)), "no input dimension"),
        (node("Squeeze", X, ints(0)), "cannot squeeze axis 0"),
        (node("Unsqueeze", X, ints(0, -4)), "twice"),
        (node("Flatten", X, axis=3), "axis 3"),
        (node("Transpose", X, perm=[0, 2, 1]), "does not fit"),
        (node("Slice", X, ints(0), ints(1), ints(0), ints(0)), "step"),
        (node("Slice", X, ints(0, 0), ints(1)), "one length"),
        (node("Concat", X, X.T, axis=0), "axis 1 must be 3"),
        (node("Split", X, ints(HIGHEST, HIGHEST, 4), outputs=3), "do not add up"),
        (node("Split", X, axis=1, outputs=2, opset=13), "2 equal parts"),
        (node("Pad", X, ints(0, LOWEST, 0, HIGHEST)), "out of range"),
        (node("Pad", X[:0], ints(1, 0, 0, 0), mode="edge"), "no elements"),
        (node("Tile", X, ints(HIGHEST, 1)), "elements"),
        (node("Expand", X, ints(-1, 3)), "negative"),
        (node("ReverseSequence", X, ints(1, 3, 1)), "sequence length 3"),
        (node("DepthToSpace", X[None, None], blocksize=2), "blocks"),
    ],
)
def test_errors(case, message):
    case.fails(message)
