"""Operators on 8-bit and 4-bit values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.benchmark.operators.network import SAME, image_shape, product_shape, recurrent_shape
from tests.benchmark.operators.trial import Size
from tests.operators.network.nodes import MICROSOFT, Case, node, normal
from tests.operators.quantized.levels import levels, scales

# A scale and a zero point.
_INPUT = np.float32(0.02), np.uint8(120)
_WEIGHTS = np.float32(0.002), np.int8(0)
_OUTPUT = np.float32(0.05), np.uint8(130)


def _weights(*shape: int) -> Any:
    """Bell-shaped, as trained ones are, and of 7 bits, so that ONNX Runtime's sums are exact."""
    return normal(*shape, scale=16).clip(-64, 63).round().astype(np.int8)


def _layer(op_type: str, *inputs: Any, **attributes: Any) -> Case:
    """All inputs but the first are constant."""
    return node(op_type, *inputs, constants=range(1, len(inputs)), **attributes)


def conversions(size: Size) -> Iterator[Case]:
    shape = image_shape(size)
    yield _layer("QuantizeLinear", normal(*shape), *_INPUT)
    yield node("DynamicQuantizeLinear", normal(*shape), outputs=3)
    yield _layer("DequantizeLinear", levels(*shape), *_INPUT)
    for dtype in np.int8, np.int32:
        yield _layer("DequantizeLinear", levels(*shape, dtype=dtype), scales(shape[1]))


def products(size: Size) -> Iterator[Case]:
    rows, depth, columns = product_shape(size)
    a, b = levels(rows, depth), _weights(depth, columns)
    yield _layer("MatMulInteger", a, b, _INPUT[1])
    bias = levels(columns, dtype=np.int32)
    yield _layer("QGemm", a, *_INPUT, b, *_WEIGHTS, bias, *_OUTPUT, domain=MICROSOFT)

    blocks = -(-depth // 32)
    packed = levels(columns, blocks, 16), scales(columns, blocks)
    common = {"K": depth, "N": columns, "block_size": 32, "domain": MICROSOFT}
    for count in sorted({1, rows}):
        x = normal(count, depth)
        for level in 0, 4:
            yield _layer("MatMulNBits", x, *packed, bits=4, accuracy_level=level, **common)
    packed = levels(-(-depth * columns // 2)), scales(-(-depth * columns // 32))
    yield _layer("MatMulBnb4", normal(rows, depth), *packed, quant_type=1, **common)

    steps, batch, width, hidden = recurrent_shape(size)
    yield _layer(
        "DynamicQuantizeLSTM",
        normal(steps, batch, width),
        _weights(1, width, 4 * hidden),
        _weights(1, hidden, 4 * hidden),
        normal(1, 8 * hidden),
        *[None] * 4,
        *[each[None] for each in _WEIGHTS * 2],
        hidden_size=hidden,
        domain=MICROSOFT,
    )


def layers(size: Size) -> Iterator[Case]:
    x = levels(*image_shape(size))
    channels = x.shape[1]
    bias = levels(channels, dtype=np.int32)
    for kernel, attributes in [
        ((channels, 1, 1), {}),
        ((channels, 3, 3), SAME),
        ((1, 3, 3), {**SAME, "group": channels}),
    ]:
        weights = _weights(channels, *kernel)
        yield _layer("QLinearConv", x, *_INPUT, weights, *_WEIGHTS, *_OUTPUT, bias, **attributes)
    yield node("MaxPool", x, kernel_shape=(3, 3), strides=(2, 2), **SAME)
    operands = x, *_INPUT, levels(*x.shape, seed=1), *_INPUT, *_OUTPUT
    yield node("QLinearAdd", *operands, constants=[1, 2, 4, 5, 6, 7], domain=MICROSOFT)
    yield _layer("QLinearGlobalAveragePool", x, *_INPUT, *_INPUT, domain=MICROSOFT)
