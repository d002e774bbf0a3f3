"""Times single tensor operators in Ortolan and ONNX Runtime, in turn.

tools/python -m tests.benchmark.operators [THREADS [NAME_PATTERN]]
"""

import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnxruntime
from onnx import TensorProto

from tests.operators.network.nodes import Case, assert_close, floats, ints, node, normal


def movement() -> Iterator[tuple[str, Case]]:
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
        yield f"Transpose {x.dtype} {shape} {perm}", node("Transpose", x, perm=perm)
    x = normal(1, 64, 57, 57)
    for axis in 1, 3:
        yield f"Concat axis {axis}", node("Concat", x, x, axis=axis)
        yield f"Split axis {axis}", node("Split", x, axis=axis, outputs=2, num_outputs=2)
        for step in 1, 2, -1:
            bounds = map(ints, (50, 2) if step < 0 else (2, 50))
            yield (
                f"Slice axis {axis} step {step}",
                node("Slice", x, *bounds, ints(axis), ints(step), constants=[1, 2, 3, 4]),
            )
    yield "Concat columns", node("Concat", *[normal(20000, 1)] * 4, axis=1)
    for mode in "constant", "reflect":
        yield f"Pad {mode}", node("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode, constants=[1])
        yield (
            f"Pad {mode} channels last",
            node("Pad", x, ints(0, 1, 1, 0, 0, 1, 1, 0), mode=mode, constants=[1]),
        )
    yield "Expand rows", node("Expand", normal(1, 1, 1, 256), ints(2, 1, 256, 256), constants=[1])
    yield "Expand columns", node("Expand", normal(2, 256, 1), ints(2, 256, 384), constants=[1])
    yield "Expand pairs", node("Expand", normal(50000, 1), ints(50000, 2), constants=[1])
    yield "Tile", node("Tile", normal(100, 3), ints(40, 30), constants=[1])
    yield "DepthToSpace", node("DepthToSpace", x, blocksize=2, mode="CRD")
    yield "SpaceToDepth", node("SpaceToDepth", normal(1, 3, 320, 320), blocksize=2)
    yield "Trilu", node("Trilu", normal(512, 512))
    yield "ConstantOfShape", node("ConstantOfShape", ints(512, 512))
    yield "Range", node("Range", *ints(0, 100000, 1))
    yield "Range float", node("Range", *floats(0, 100000, 1))


def indexing() -> Iterator[tuple[str, Case]]:
    rng = np.random.default_rng(0)
    x, rows = normal(1000, 384), rng.permutation(1000)[:256]
    columns = rng.integers(384, size=(1000, 100))
    pairs = np.stack(np.divmod(rng.permutation(x.size)[:50000], 384), axis=1)
    yield "Gather rows", node("Gather", x, rows)
    yield "Gather columns", node("Gather", x, columns[0], axis=1)
    yield "Gather elements", node("Gather", x[0], columns)
    yield "GatherElements", node("GatherElements", x, columns, axis=1)
    yield "GatherElements short rows", node("GatherElements", x, columns.reshape(-1, 4))
    yield "GatherND", node("GatherND", x, pairs)
    yield "ScatterND rows", node("ScatterND", x, rows[:, None], x[:256])
    yield "ScatterND elements", node("ScatterND", x, pairs, normal(50000))
    yield (
        "ScatterElements add",
        node("ScatterElements", x, columns, normal(1000, 100), axis=1, reduction="add"),
    )
    for shape, k in ((1, 50257), 50), ((1000, 80), 5), ((1, 25200), 3000), ((300, 1000), 1):
        yield f"TopK {shape} {k}", node("TopK", normal(*shape), ints(k), outputs=2, constants=[1])
    yield "NonZero", node("NonZero", x > 1)
    yield "Compress", node("Compress", x, x.flatten() > 1)


def arithmetic() -> Iterator[tuple[str, Case]]:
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
            yield (
                f"{op_type} {shape} {axes}",
                node(op_type, normal(*shape), ints(*axes), constants=[1]),
            )
    for op_type in "ReduceL2", "ReduceLogSumExp":
        yield op_type, node(op_type, x, ints(1), constants=[1])
    for axis in 0, 1:
        yield f"ArgMax axis {axis}", node("ArgMax", x, axis=axis)
        yield f"CumSum axis {axis}", node("CumSum", x, np.int64(axis), constants=[1])
    yield "ArgMax short rows", node("ArgMax", normal(50000, 3), axis=1)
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
        yield f"Cast {source.dtype} {target}", node("Cast", source, to=getattr(TensorProto, target))
    yield "Add int64", node("Add", whole, whole)
    yield "Mul int64 scalar", node("Mul", whole, np.int64(3))
    yield "Div int64 scalar", node("Div", whole, np.int64(3))
    yield "Add int64 short rows", node("Add", whole.reshape(-1, 4), ints(1, 2, 3, 4))
    yield "Less outer", node("Less", whole[:, :1].copy(), whole[0])
    yield "Greater float", node("Greater", x, np.float32(0))
    yield "And", node("And", x > 0, x[0] > 1)
    yield "Not", node("Not", x > 0)
    yield "Where", node("Where", x[0] > 0, x, np.float32(-1))


def best_time(run: Callable[[], object]) -> float:
    times = []
    for _ in range(8):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def main(threads: str = "1", pattern: str = "") -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    options.add_session_config_entry("session.force_spinning_stop", "1")
    print(f"{'':56}{'Ortolan, us':>12}{'ORT, us':>10}{'ratio':>8}")
    for name, case in (*movement(), *indexing(), *arithmetic()):
        if not re.search(pattern, name):
            continue
        theirs = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        runs = [
            partial(each.run, None, case.feeds)
            for each in (case.session("onednn", int(threads)), theirs)
        ]
        for actual, expected in zip(runs[0](), runs[1](), strict=True):
            assert_close(actual, expected, 1e-3)
        ours, ort = np.min([[best_time(run) for run in runs] for _ in range(3)], axis=0) * 1e6
        print(f"{name:56}{ours:12.1f}{ort:10.1f}{ort / ours:8.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
