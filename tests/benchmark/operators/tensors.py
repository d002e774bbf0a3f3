"""Element-wise arithmetic, movement, indexing and reductions."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.benchmark.operators.trial import Size
from tests.operators.network.nodes import Case, floats, ints, node, normal

_FLOAT_FUNCTIONS = """Abs Atan Ceil Cos Erf Exp Floor Gelu HardSigmoid IsNaN LeakyRelu Neg
    Reciprocal Relu Round Sigmoid Sin Softplus Tanh""".split()  # noqa: SIM905


@cache
def _samples(size: Size) -> tuple[Any, Any, Any, Any]:
    """Returns tensors of float, float16, int64 and bool, with three axes."""
    x = normal(*size.pick((1, 4, 16), (3, 37, 131), (4, 256, 512)))
    return x, x.astype(np.float16), (x * 100).astype(np.int64), x > 0


def unary(size: Size) -> Iterator[Case]:
    x, half, whole, mask = _samples(size)
    for op_type in _FLOAT_FUNCTIONS:
        yield node(op_type, x)
    for op_type in "Log", "Sqrt":
        yield node(op_type, np.abs(x))
    yield node("Erf", half)
    yield node("Sqrt", np.abs(half))
    yield node("Abs", whole)
    yield node("Neg", whole)
    yield node("Not", mask)
    yield node("Clip", x, *floats(0, 6), constants=[1, 2])
    yield node("RandomNormalLike", x, opset=21)
    for source, target in [
        (x, TensorProto.INT64),
        (x, TensorProto.FLOAT16),
        (half, TensorProto.FLOAT),
        (whole, TensorProto.FLOAT),
        (whole, TensorProto.BOOL),
        (whole.astype(np.int32), TensorProto.INT64),
        (mask, TensorProto.FLOAT),
    ]:
        yield node("Cast", source, to=target)


def binary(size: Size) -> Iterator[Case]:
    x, half, whole, mask = _samples(size)
    for op_type in "Add", "Sub", "Mul", "Div":
        yield node(op_type, x, x + 9)
        yield node(op_type, x, x[0, 0] + 9)
        yield node(op_type, half, half[..., :1] + 9)
        yield node(op_type, whole, np.abs(whole) + 1)
    for op_type in "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual":
        yield node(op_type, x, np.float32(0))
        yield node(op_type, whole, whole[0, 0])
    for op_type in "Equal", "Mul":
        yield node(op_type, whole.astype(np.int32), whole[0, 0].astype(np.int32))
    for base, exponent in (x, 2), (x, 3), (half, 2), (np.abs(x), 0.7):
        yield node("Pow", base, base.dtype.type(exponent), constants=[1])
    yield node("Max", x, x[0, 0])
    yield node("Min", whole, whole[0, 0])
    yield node("And", mask, mask[0])
    yield node("Where", mask, x, np.float32(-1))
    yield node("Where", mask, whole, whole + 1)


def shapes(size: Size) -> Iterator[Case]:
    x, _, whole, _ = _samples(size)
    for op_type in "Flatten", "Identity", "Shape", "Size":
        yield node(op_type, x)
    for data in x, whole:
        yield node("Reshape", data, ints(0, -1), constants=[1])
        yield node("Squeeze", data[None], ints(0), constants=[1])
        yield node("Unsqueeze", data, ints(1), constants=[1])
    yield node("Constant", value=numpy_helper.from_array(x))
    yield node("ConstantOfShape", ints(*x.shape))
    yield node("Range", *ints(0, x.size, 1))
    yield node("Range", *floats(0, x.size, 1))

    def branch(op_type: str) -> Any:
        result = helper.make_empty_tensor_value_info(op_type)
        return helper.make_graph([helper.make_node(op_type, ["x1"], [op_type])], "_", [], [result])

    choice = node("If", np.True_, x, then_branch=branch("Neg"), else_branch=branch("Abs"))
    choice.model.graph.node[0].input.pop()
    yield choice


def movement(size: Size) -> Iterator[Case]:
    x, half, whole, mask = _samples(size)
    width = x.shape[2]
    for data in x, whole:
        yield node("Concat", data, data, axis=2)
        yield node("Tile", data[:1], ints(2, 1, 2), constants=[1])
    for data in x, whole, mask:
        yield node("Expand", data[:, :1].copy(), ints(*x.shape))
        yield node("Slice", data, ints(1), ints(width // 2), ints(2), constants=[1, 2, 3])
    for data in x, half, whole:
        yield node("Transpose", data, perm=(0, 2, 1))
    yield node("Transpose", x, perm=(1, 0, 2))
    yield node("Split", x, ints(width // 3, width - width // 3), axis=2, outputs=2, constants=[1])
    for mode in "constant", "reflect":
        yield node("Pad", x, ints(0, 0, 3, 0, 0, 3), mode=mode, constants=[1])


def indexing(size: Size) -> Iterator[Case]:
    x, half, whole, mask = _samples(size)
    rng = np.random.default_rng(0)
    count, rows, width = x.shape
    tokens = rng.integers(count * rows, size=(1, count * rows))
    for data in x, half, whole, mask, whole.astype(np.uint8):
        yield node("Gather", data.reshape(-1, width), tokens, constants=[0])
    yield node("Gather", whole[0].astype(str).astype(object), np.int64(1), axis=1, constants=[1])
    yield node("GatherElements", x, rng.integers(width, size=x.shape), axis=2)
    places = np.argwhere(mask[..., 0])
    yield node("GatherND", x, places)
    yield node("ScatterND", x, places, normal(len(places), width))
    yield node("NonZero", mask)


def reductions(size: Size) -> Iterator[Case]:
    x, half, whole, _ = _samples(size)
    for op_type in "ReduceMax", "ReduceMean", "ReduceSum":
        for axis in 1, 2:
            yield node(op_type, x, ints(axis), constants=[1])
        yield node(op_type, half if op_type == "ReduceMean" else whole, ints(2), constants=[1])
    for data in x, whole, whole.astype(np.int32):
        yield node("CumSum", data, np.int64(2), constants=[1])
    for op_type in "Hardmax", "LogSoftmax", "Softmax":
        for axis in 1, 2:
            yield node(op_type, x, axis=axis)
    yield node("Softmax", half)
    yield node("Einsum", x[0], equation="ij->j")
