"""Shapes and types that take paths of their own: short rows, thin matrices, strides."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from tests.operators.network.nodes import Case, floats, ints, node, normal


def movement() -> Iterator[Case]:
    for dtype, shape, perm in [
        (np.float32, (1, 3, 224, 224), (0, 2, 3, 1)),
        (np.float32, (1, 224, 224, 3), (0, 3, 1, 2)),
        (np.uint8, (1, 640, 640, 3), (0, 3, 1, 2)),
        (np.float32, (1, 64, 56, 56), (0, 2, 3, 1)),
        (np.float32, (1, 56, 56, 64), (0, 3, 1, 2)),
        (np.float32, (1, 7, 7, 960), (0, 3, 1, 2)),
        (np.float32, (1, 128, 12, 64), (0, 2, 1, 3)),
        (np.float32, (1, 128, 12, 64), (0, 2, 3, 1)),
        (np.float32, (1024, 1024), (1, 0)),
        (np.float32, (777, 1001), (1, 0)),
        (np.float32, (6, 30001), (1, 0)),
        (np.float32, (30001, 6), (1, 0)),
        (np.uint8, (1, 64, 56, 56), (0, 2, 3, 1)),
        (np.int64, (300, 301), (1, 0)),
        (np.float32, (3, 5, 7), (2, 0, 1)),
    ]:
        x = np.abs(normal(*shape, scale=20)).astype(dtype)
        yield node("Transpose", x, perm=perm)
    x = normal(1, 64, 57, 57)
    for axis in 1, 3:
        yield node("Concat", x, x, axis=axis)
        yield node("Split", x, axis=axis, outputs=2, num_outputs=2)
        for step in 1, 2, -1:
            bounds = map(ints, (50, 2) if step < 0 else (2, 50))
            yield node("Slice", x, *bounds, ints(axis), ints(step), constants=[1, 2, 3, 4])
    yield node("Concat", *[normal(20000, 1)] * 4, axis=1)
    for mode in "constant", "reflect":
        yield node("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode, constants=[1])
        yield node("Pad", x, ints(0, 1, 1, 0, 0, 1, 1, 0), mode=mode, constants=[1])
    yield node("Expand", normal(1, 1, 1, 256), ints(2, 1, 256, 256), constants=[1])
    yield node("Expand", normal(2, 256, 1), ints(2, 256, 384), constants=[1])
    yield node("Expand", normal(50000, 1), ints(50000, 2), constants=[1])
    yield node("Tile", normal(100, 3), ints(40, 30), constants=[1])
    yield node("DepthToSpace", x, blocksize=2, mode="CRD")
    yield node("SpaceToDepth", normal(1, 3, 320, 320), blocksize=2)
    yield node("Trilu", normal(512, 512))
    yield node("ConstantOfShape", ints(512, 512))
    yield node("Range", *ints(0, 100000, 1))
    yield node("Range", *floats(0, 100000, 1))


def indexing() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    x, rows = normal(1000, 384), rng.permutation(1000)[:256]
    columns = rng.integers(384, size=(1000, 100))
    pairs = np.stack(np.divmod(rng.permutation(x.size)[:50000], 384), axis=1)
    yield node("Gather", x, rows)
    yield node("Gather", x, columns[0], axis=1)
    yield node("Gather", x[0], columns)
    yield node("GatherElements", x, columns, axis=1)
    yield node("GatherElements", x, columns.reshape(-1, 4))
    yield node("GatherND", x, pairs)
    yield node("ScatterND", x, rows[:, None], x[:256])
    yield node("ScatterND", x, pairs, normal(50000))
    yield node("ScatterElements", x, columns, normal(1000, 100), axis=1, reduction="add")
    for shape, k in ((1, 50257), 50), ((1000, 80), 5), ((1, 25200), 3000), ((300, 1000), 1):
        yield node("TopK", normal(*shape), ints(k), outputs=2, constants=[1])
    yield node("NonZero", x > 1)
    yield node("Compress", x, x.flatten() > 1)


def arithmetic() -> Iterator[Case]:
    x = normal(300, 1001)
    whole = (x * 100).astype(np.int64)
    for shape, axes in [
        ((128, 768), [1]),
        ((1, 128, 384), [1]),
        ((1, 240, 14, 14), [2, 3]),
        ((1, 56, 56, 24), [1, 2]),
        ((50000, 3), [1]),
        ((50000, 3), [0]),
        ((1000, 1000), [0, 1]),
        ((30, 50, 70), [0, 2]),
    ]:
        for op_type in "ReduceMean", "ReduceMax":
            yield node(op_type, normal(*shape), ints(*axes), constants=[1])
    for op_type in "ReduceL2", "ReduceLogSumExp":
        yield node(op_type, x, ints(1), constants=[1])
    for axis in 0, 1:
        yield node("ArgMax", x, axis=axis)
        yield node("CumSum", x, np.int64(axis), constants=[1])
    yield node("ArgMax", normal(50000, 3), axis=1)
    for source, target in [
        (x, "FLOAT16"),
        (x.astype(np.float16), "FLOAT"),
        (x, "INT64"),
        (x, "INT32"),
        (x, "BOOL"),
        (whole, "FLOAT"),
        (whole, "INT32"),
        (x > 0, "FLOAT"),
        (whole.astype(np.uint8), "FLOAT"),
    ]:
        yield node("Cast", source, to=getattr(TensorProto, target))
    yield node("Add", whole, whole)
    yield node("Mul", whole, np.int64(3))
    yield node("Div", whole, np.int64(3))
    yield node("Add", whole.reshape(-1, 4), ints(1, 2, 3, 4))
    yield node("Less", whole[:, :1].copy(), whole[0])
    yield node("Greater", x, np.float32(0))
    yield node("And", x > 0, x[0] > 1)
    yield node("Not", x > 0)
    yield node("Where", x[0] > 0, x, np.float32(-1))
