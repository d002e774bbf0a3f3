"""Grows seeded random graphs, rich in the patterns that rewrites look for and in near misses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from tests.conformance.graph_builder import FEEDS, Builder, Value

# Extends the graph from a value. Returns None, having added nothing, if the value does not suit it.
Pattern = Callable[[Builder, Value], Value | None]
CHANNELS = [1, 2, 3, 5, 8, 12, 16, 17, 24, 32, 40]


def partner(g: Builder, x: Value) -> Value:
    """Something that broadcasts to `x`: an earlier value, a new input or a constant."""
    twins = [
        each
        for each in g.inputs + g.values
        if each.shapes == x.shapes and each.arrays[0].dtype == np.float32
    ]
    if g.chance(0.35):
        return g.pick(twins[:-1] or twins)
    axes = range(g.rng.integers(x.rank + 1) if g.chance(0.5) else 0, x.rank)
    kept = [axis for axis in axes if g.chance(0.5)]
    if g.chance(0.3):
        return g.input(
            [[shape[axis] if axis in kept else 1 for axis in axes] for shape in x.shapes]
        )
    return g.constant(g.normal([(axis in kept and x.fixed(axis)) or 1 for axis in axes]))


def activation(g: Builder, x: Value) -> Value:
    spelt_out = [
        lambda: g("Mul", x, g("Sigmoid", x)),
        lambda: g("Mul", x, g("Sigmoid", g("Mul", x, 1.702))),
        lambda: g("Mul", x, g("HardSigmoid", x, alpha=g.pick([1 / 6, 0.2]))),
        lambda: g("Div", g("Mul", x, g("Clip", g("Add", x, 3.0), 0.0, g.pick([6.0, 5.0]))), 6.0),
        lambda: g(
            "Mul",
            g("Mul", x, g("Add", g("Erf", g("Div", x, g.pick([2**0.5, 2**0.5, 1.4]))), 1.0)),
            g.pick([0.5, 0.5, 0.6]),
        ),
        lambda: g(
            "Mul",
            g("Mul", x, 0.5),
            g(
                "Add",
                g(
                    "Tanh",
                    g(
                        "Mul",
                        g("Add", x, g("Mul", g("Pow", x, 3.0), g.pick([0.044715, 0.05]))),
                        0.7978845608,
                    ),
                ),
                1.0,
            ),
        ),
        lambda: g("Mul", x, g("Tanh", g("Softplus", x))),
        lambda: g("Clip", x, g.pick([0.0, -0.5]), g.pick([6.0, 0.7])),
        lambda: g("LeakyRelu", x, alpha=g.pick([0.1, 1.5, -0.3])),
        lambda: g("PRelu", x, partner(g, x)),
        lambda: g("Gelu", x, approximate=g.pick(["none", "tanh"])),
        lambda: g(g.pick(["Sqrt", "Log", "Reciprocal"]), g("Add", g("Abs", x), 0.5)),
    ]
    if g.chance(0.5):
        return g.pick(spelt_out)()
    return g(
        g.pick(
            [
                "Relu",
                "Relu",
                "Relu",
                "Sigmoid",
                "Tanh",
                "HardSwish",
                "Elu",
                "Neg",
                "Sin",
                "Softsign",
                "Identity",
            ]
        ),
        x,
    )


def arithmetic(g: Builder, x: Value) -> Value:
    other = partner(g, x)
    if g.chance(0.1):
        return g("Div", x, g("Add", g("Abs", other), 1.0))
    if g.chance(0.1):
        return g("Where", g("Greater", g.input(x.shapes), 0.0), x, other)
    op_type = g.pick(["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"])
    return g(op_type, x, other) if g.chance(0.7) else g(op_type, other, x)


def epilogue(g: Builder, x: Value) -> Value:
    for _ in range(g.rng.integers(4)):
        x = g.pick([activation, arithmetic])(g, x)
    return x


def batch_norm(g: Builder, x: Value) -> Value | None:
    if x.rank < 2 or not x.fixed(1):
        return None
    scale, bias, mean, spread = (g.normal([x.fixed(1)]) for _ in range(4))
    return g(
        "BatchNormalization",
        x,
        scale,
        bias,
        mean,
        np.abs(spread) + 0.5,
        epsilon=g.pick([1e-5, 0.1]),
    )


def window(g: Builder, x: Value, dilate: bool = True) -> dict[str, Any]:
    """The attributes of a window that fits `x`."""
    square = g.chance(0.7)
    axes = []
    for _ in range(x.rank - 2):
        kernel = g.pick([1, 1, 2, 3, 3, 3, 5])
        pads = [kernel // 2] * 2 if g.chance(0.6) else g.rng.integers(kernel, size=2).tolist()
        axes.append(
            axes[0]
            if square and axes
            else (kernel, g.pick([1, 1, 1, 2, 3]), 2 if dilate and g.chance(0.15) else 1, *pads)
        )
    axes = [
        axis if (axis[0] - 1) * axis[2] < x.least(2 + i) else (1, 1, 1, 0, 0)
        for i, axis in enumerate(axes)
    ]
    kernels, strides, dilations, before, after = map(list, zip(*axes))
    return {
        "kernel_shape": kernels,
        "strides": strides,
        "dilations": dilations,
        "pads": before + after,
    }


def convolution(g: Builder, x: Value) -> Value | None:
    if x.rank not in (3, 4, 5) or not 0 < x.fixed(1) <= 96:
        return None
    channels = x.fixed(1)
    source = padding(g, x, range(2, x.rank)) if g.chance(0.15) else x
    group = g.pick([1, 1, 1, channels, 2 - channels % 2])
    filters = channels if g.chance(0.5) else group * g.pick(CHANNELS if group < 3 else [1, 2])
    attributes = window(g, source) | {"group": group}
    kernel = attributes["kernel_shape"]
    scale = (channels / group * np.prod(kernel)) ** -0.5
    bias = [g.normal([filters])] if g.chance(0.6) else []
    if g.chance(0.15) and x.rank < 5:
        weights = g.normal([channels, filters // group, *kernel], scale)
        y = g("ConvTranspose", source, weights, *bias, **attributes)
    else:
        weights = g.normal([filters, channels // group, *kernel], scale)
        if g.chance(0.1):
            del attributes["pads"]
            attributes |= {"auto_pad": g.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        y = g("Conv", source, weights, *bias, **attributes)
    if g.chance(0.4):
        y = batch_norm(g, y) or y
    if y.shapes == x.shapes and g.chance(0.6):
        y = g("Add", y, x)
    return epilogue(g, y)


def pooling(g: Builder, x: Value) -> Value | None:
    if x.rank not in (3, 4, 5):
        return None
    if g.chance(0.3):
        pooled = g(g.pick(["GlobalAveragePool", "GlobalMaxPool"]), x)
        return g("Mul", x, g("Sigmoid", pooled)) if g.chance(0.7) else pooled
    x = padding(g, x, range(2, x.rank)) if g.chance(0.2) else x
    attributes = window(g, x) | {"ceil_mode": g.pick([0, 1])}
    if g.chance(0.5):
        return g("MaxPool", x, **attributes)
    return g("AveragePool", x, count_include_pad=g.pick([0, 1]), **attributes)


def resize(g: Builder, x: Value) -> Value | None:
    if x.rank != 4:
        return None
    factor = g.pick([2, 2, 1.5, 1])
    return g(
        "Resize",
        x,
        np.float32([]),
        np.float32([1, 1, factor, factor]),
        mode=g.pick(["nearest", "linear"]),
        nearest_mode=g.pick(["floor", "round_prefer_floor"]),
        coordinate_transformation_mode=g.pick(["half_pixel", "asymmetric", "align_corners"]),
    )


def linear(g: Builder, x: Value, width: int) -> Value:
    depth = x.fixed(-1)
    if x.rank == 2 and g.chance(0.6):
        transposed = g.pick([0, 1])
        weights = g.normal([width, depth] if transposed else [depth, width], depth**-0.5)
        bias = [g.normal(g.pick([[width], [1, width], []]))] if g.chance(0.7) else []
        return g(
            "Gemm",
            x,
            weights,
            *bias,
            transB=transposed,
            alpha=g.pick([1.0, 1.0, 0.5]),
            beta=g.pick([1.0, 1.0, 2.0]),
        )
    y = g("MatMul", x, g.normal([depth, width], depth**-0.5))
    return g("Add", g.normal([width]), y) if g.chance(0.7) else y


def product(g: Builder, x: Value) -> Value | None:
    if x.rank < 1 or not x.fixed(-1):
        return None
    if x.rank >= 2 and g.chance(0.2):
        swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        y = g("MatMul", x, g("Transpose", g.input(x.shapes), perm=swap))
        return g(g.pick(["Mul", "Div"]), y, g.pick([0.5, 4.0]))
    width = g.pick([x.fixed(-1), g.pick(CHANNELS), 65])
    if g.chance(0.2):
        return g("Mul", activation(g, linear(g, x, width)), linear(g, x, width))
    return epilogue(g, linear(g, x, width))


def normalization(g: Builder, x: Value) -> Value | None:
    if x.rank < 2 or x.fixed(-1) < 5:
        return None
    x = g("Add", x, g.input(x.shapes))
    scale, bias, epsilon = g.normal([x.fixed(-1)]), g.normal([x.fixed(-1)]), g.pick([1e-5, 1e-2])
    if g.chance(0.4):
        return g("LayerNormalization", x, scale, *[bias] * g.pick([0, 1]), epsilon=epsilon)
    axis = -1 if g.chance(0.8) or x.least(-2) < 5 else -2
    centred = g("Sub", x, g("ReduceMean", x, [axis])) if g.chance(0.6) else x
    square = g("Pow", centred, 2.0) if g.chance(0.7) else g("Mul", centred, centred)
    deviation = g(
        "Sqrt", g("Add", g("ReduceMean", square, [axis if g.chance(0.9) else -1]), epsilon)
    )
    y = (
        g("Div", centred, deviation)
        if g.chance(0.6)
        else g("Mul", centred, g("Reciprocal", deviation))
    )
    y = g("Mul", y, scale)
    return g("Add", y, bias) if g.chance(0.6) else y


def channel_normalization(g: Builder, x: Value) -> Value | None:
    if x.rank < 3 or not x.fixed(1):
        return None
    affine = g.normal([x.fixed(1)]), g.normal([x.fixed(1)])
    if g.chance(0.5):
        return g("InstanceNormalization", x, *affine, epsilon=0.1)
    return g("GroupNormalization", x, *affine, num_groups=2 - x.fixed(1) % 2, epsilon=0.1)


def softmax(g: Builder, x: Value) -> Value | None:
    if x.rank == 0:
        return None
    return g(g.pick(["Softmax", "LogSoftmax"]), x, axis=g.pick([-1, *range(x.rank)]))


def attention(g: Builder, x: Value) -> Value | None:
    if x.rank != 3 or not x.fixed(-1) or max(shape[1] for shape in x.shapes) > 80:
        return None
    heads, size = g.pick([1, 2, 3]), g.pick([4, 7, 16])
    memory = (
        x if g.chance(0.7) else g.input([(n, length + 2, width) for n, length, width in x.shapes])
    )

    def project(source: Value) -> Value:
        y = linear(g, source, heads * size)
        if g.chance(0.5):
            return g("Reshape", y, [0, 0, heads, size])
        return g("Reshape", y, g("Concat", g("Shape", source, end=2), [heads, -1], axis=0))

    q, k, v = g("Transpose", project(x), perm=[0, 2, 1, 3]), project(memory), project(memory)
    if g.chance(0.5):
        k = g("Transpose", k, perm=[0, 2, 3, 1])
    else:
        k = g("Transpose", g("Transpose", k, perm=[0, 2, 1, 3]), perm=[0, 1, 3, 2])
    if g.chance(0.4):
        scores = g("MatMul", g("Mul", q, size**-0.25), g("Mul", k, size**-0.25))
    else:
        scores = g("Div", g("MatMul", q, k), g.pick([size**0.5, size**0.5, -3.0]))
    if g.chance(0.7):
        kept = g.pick([(0, 3), (0, 2, 3), (2, 3), (1, 2, 3), (2,)])
        mask = g.input(
            [[n if axis in kept else 1 for axis, n in enumerate(shape)] for shape in scores.shapes]
        )
        scores = (
            g("Add", scores, mask)
            if g.chance(0.6)
            else g("Where", g("Less", mask, 1.0), scores, -3.4e38)
        )
    weights = g("Softmax", scores, axis=g.pick([-1, -1, 3, 3, 2]))
    if g.chance(0.2):
        weights = g("Where", g("IsNaN", weights), 0.0, weights)
    mixed = g("MatMul", weights, g("Transpose", v, perm=[0, 2, 1, 3]))
    merged = g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, heads * size])
    return g("Add", linear(g, merged, x.fixed(-1)), x)


def padding(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    pads = [g.pick([0, 1, 1, 2]) if axis in axes else 0 for axis in [*range(x.rank)] * 2]
    return g(
        "Pad",
        x,
        pads,
        g.pick([0.0, 0.0, 1.0]),
        mode=g.pick(["constant", "constant", "edge", "reflect"]),
    )


def movement(g: Builder, x: Value) -> Value | None:
    if x.rank == 0:
        return g("Unsqueeze", x, [0])
    axis = int(g.rng.integers(x.rank))
    least = x.least(axis)
    order = g.rng.permutation(x.rank)

    def there_and_back() -> Value:
        return g(
            "Transpose",
            epilogue(g, g("Transpose", x, perm=order.tolist())),
            perm=np.argsort(order).tolist(),
        )

    def split() -> Value:
        if least < 2 or not x.fixed(axis):
            return x
        first, second = g.many("Split", [x, [least // 2, least - least // 2]], 2, axis=axis)
        return g("Concat", activation(g, second), first, axis=axis)

    return g.pick(
        [
            there_and_back,
            split,
            lambda: g("Transpose", x, perm=order.tolist()),
            lambda: g("Concat", x, activation(g, x), axis=axis - x.rank),
            lambda: g("Slice", x, [least // 3], [1 << 40], [axis], [g.pick([1, 2])]),
            lambda: g("Gather", x, g.rng.integers(-least, least, g.pick([(), 3])), axis=axis),
            lambda: padding(g, x, [axis]),
            lambda: g("Flatten", x, axis=axis),
            lambda: g("Reshape", x, [0, 0, -1] if x.rank > 2 else [1, -1]),
            lambda: g("Squeeze", activation(g, g("Unsqueeze", x, [axis])), [axis]),
            lambda: g("Expand", x, [1] * x.rank),
            lambda: g("Cast", g("Cast", x, to=onnx.TensorProto.DOUBLE), to=onnx.TensorProto.FLOAT),
        ]
    )()


def reduction(g: Builder, x: Value) -> Value | None:
    if x.rank < 2:
        return None
    axes = g.pick([[-1], [1], [*range(2, x.rank)] or [0], g.rng.permutation(x.rank)[:2].tolist()])
    op_type = g.pick(
        ["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceLogSumExp"]
    )
    return (
        g("Sub", x, g(op_type, x, axes))
        if g.chance(0.6)
        else g(op_type, x, axes, keepdims=g.pick([0, 1]))
    )


SHARED: list[Pattern] = [
    activation,
    arithmetic,
    movement,
    movement,
    reduction,
    softmax,
    product,
    batch_norm,
]
IMAGE_PATTERNS: list[Pattern] = [
    *SHARED,
    *[convolution] * 8,
    pooling,
    pooling,
    resize,
    channel_normalization,
    normalization,
]
TEXT_PATTERNS: list[Pattern] = [*SHARED, *[product, normalization, attention] * 3]


def random_graph(seed: int) -> tuple[onnx.ModelProto, list[dict[str, Any]]]:
    """A model of well-conditioned float operators, and feeds of different shapes for it."""
    g = Builder(seed)
    channels, is_image = g.pick(CHANNELS), g.chance(0.55)
    free = g.pick([1, 2, 2, 2, 2, 2, 3] if is_image else [0, 1, 1, 1, 1, 2])
    lengths = [1, 2, 5, 7, 8, 13, 18, 23, 35][
        : 4 if free == 3 else 9 if free < 2 or channels < 20 else 7
    ]
    shapes = []
    for _ in range(FEEDS):
        batch, rest = g.pick([1, 1, 2, 3]), [g.pick(lengths[is_image:]) for _ in range(free)]
        shapes.append([batch, channels, *rest] if is_image else [batch, *rest, channels])
    x = g.input(shapes if g.chance(0.8) else shapes[:1] * FEEDS)
    for _ in range(g.rng.integers(2, 8)):
        x = g.pick(IMAGE_PATTERNS if is_image else TEXT_PATTERNS)(g, x) or x
        if (largest := max(float(np.abs(array).max()) for array in x.arrays)) > 12:
            x = g("Mul", x, 4 / largest)
        if max(array.size for array in x.arrays) > 60_000:
            break
    exposed = g.pick([0, 0, 0.1, 0.4])
    return g.model([x, *(value for value in g.values if g.chance(exposed))]), g.feeds()
