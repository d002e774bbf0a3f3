"""The layers of float networks."""

from collections.abc import Iterator

import numpy as np

from tests.benchmark.operators.trial import Size
from tests.operators.network.nodes import MICROSOFT, Case, floats, ints, node, normal

SAME = {"pads": (1, 1, 1, 1)}


def image_shape(size: Size) -> tuple[int, int, int, int]:
    return size.pick((1, 16, 8, 8), (3, 19, 23, 37), (1, 96, 56, 56))


def product_shape(size: Size) -> tuple[int, int, int]:
    """Returns the rows, depth and columns."""
    return size.pick((1, 64, 32), (37, 131, 77), (128, 768, 768))


def products(size: Size) -> Iterator[Case]:
    rows, depth, columns = product_shape(size)
    a, b = normal(rows, depth), normal(depth, columns)
    yield node("MatMul", a[None], b, constants=[1])
    yield node("MatMul", a[None].astype(np.float16), b.astype(np.float16), constants=[1])
    yield node("Gemm", a, b.T, normal(columns), transB=1, constants=[1, 2])
    heads, length, width = size.pick((2, 4, 16), (3, 37, 41), (12, 128, 64))
    queries = normal(1, heads, length, width)
    yield node("MatMul", queries, normal(1, heads, width, length))
    yield node("Einsum", queries, queries, equation="bhid,bhjd->bhij")


def convolutions(size: Size) -> Iterator[Case]:
    x = normal(*image_shape(size))
    channels = x.shape[1]
    line = x.reshape(len(x), channels, -1)
    for op_type, data, kernel, attributes in [
        ("Conv", x, (channels, 1, 1), {}),
        ("Conv", x, (channels, 3, 3), SAME),
        ("Conv", x, (channels, 3, 3), {**SAME, "strides": (2, 2)}),
        ("Conv", x, (1, 3, 3), {**SAME, "group": channels}),
        ("Conv", x[:, :3].copy(), (3, 7, 7), {"pads": (3, 3, 3, 3), "strides": (2, 2)}),
        ("Conv", line, (channels, 5), {"pads": (6, 6), "dilations": (3,)}),
        ("ConvTranspose", x, (channels, 2, 2), {"strides": (2, 2)}),
        ("ConvTranspose", line, (channels, 8), {"pads": (2, 2), "strides": (4,)}),
    ]:
        weights = normal(channels, *kernel), normal(channels)
        yield node(op_type, data, *weights, constants=[1, 2], **attributes)
    offsets = normal(len(x), 18, *x.shape[2:])
    yield node("DeformConv", x, normal(channels, channels, 3, 3), offsets, constants=[1], **SAME)


def images(size: Size) -> Iterator[Case]:
    x = normal(*image_shape(size))
    yield node("MaxPool", x, kernel_shape=(3, 3), strides=(2, 2), **SAME)
    yield node("AveragePool", x, kernel_shape=(2, 2), strides=(2, 2))
    yield node("AveragePool", x, kernel_shape=(3, 3), **SAME)
    yield node("GlobalAveragePool", x)
    yield node("GlobalMaxPool", x)
    exported = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for factor in 2, 4:
        yield node("Resize", x, None, floats(1, 1, factor, factor), constants=[2], **exported)
    yield node("Resize", x, None, floats(1, 1, 2, 2), constants=[2], mode="linear")


def normalizations(size: Size) -> Iterator[Case]:
    x = normal(*image_shape(size))
    statistics = [np.abs(normal(x.shape[1], seed=seed)) for seed in range(4)]
    yield node("BatchNormalization", x, *statistics, constants=range(1, 5))
    rows, width, _ = product_shape(size)
    x, affine = normal(1, rows, width), (normal(width), normal(width, seed=1))
    yield node("LayerNormalization", x, *affine, constants=[1, 2])
    yield node("SkipLayerNormalization", x, -x / 2, *affine, constants=[2, 3], domain=MICROSOFT)
    yield node("BiasGelu", x, affine[0], constants=[1], domain=MICROSOFT)


def recurrent_shape(size: Size) -> tuple[int, int, int, int]:
    """Returns the steps, samples, inputs and units."""
    return size.pick((1, 1, 16, 16), (17, 3, 37, 53), (50, 1, 256, 256))


def sequences(size: Size) -> Iterator[Case]:
    steps, batch, width, hidden = recurrent_shape(size)
    for count, direction in (1, "forward"), (2, "bidirectional"):
        yield node(
            "LSTM",
            normal(steps, batch, width),
            *(normal(count, 4 * hidden, depth, scale=0.05) for depth in (width, hidden)),
            normal(count, 8 * hidden),
            constants=[1, 2, 3],
            hidden_size=hidden,
            direction=direction,
        )
    length, frame, hop = size.pick((64, 16, 4), (3001, 20, 5), (16000, 512, 160))
    window = np.hanning(frame).astype(np.float32)
    yield node("STFT", normal(1, length, 1), np.int64(hop), window, constants=[1, 2])


def transformers(size: Size) -> Iterator[Case]:
    batch, length, heads, width = size.pick((1, 4, 2, 32), (3, 37, 3, 72), (1, 128, 12, 384))
    yield node(
        "Attention",
        normal(batch, length, width),
        normal(width, 3 * width, scale=0.05),
        normal(3 * width),
        ints(*range(length, length - batch, -1), dtype=np.int32),
        constants=[1, 2],
        domain=MICROSOFT,
        num_heads=heads,
    )
    tokens = np.random.default_rng(0).integers(1000, size=(batch, length), dtype=np.int32)
    yield node(
        "EmbedLayerNormalization",
        tokens,
        tokens % 2,
        *(normal(rows, width) for rows in (1000, 128, 2)),
        normal(width),
        normal(width, seed=1),
        np.ones_like(tokens),
        outputs=2,
        constants=range(2, 7),
        domain=MICROSOFT,
    )
