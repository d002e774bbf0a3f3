"""Quantisation itself, and the operators that wrap a float operator in it."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.operators.network.nodes import MICROSOFT, floats, node, normal
from tests.operators.quantized.levels import expect_levels, levels, scales

BYTES = [np.uint8, np.int8]


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint2])
@pytest.mark.parametrize(
    ("parameters", "attributes"),
    [
        ((), {}),
        ((1,), {}),
        ((70,), {}),
        ((131,), {"axis": -1}),
        ((3, 5, 131), {"block_size": 16}),
        ((3, 70, 5), {"block_size": 32, "axis": 2}),
    ],
)
def test_granularities(dtype, parameters, attributes):
    scale, zero = scales(*parameters), levels(*parameters, bits=1).astype(dtype)
    quantize = node(
        "QuantizeLinear", normal(3, 70, 131, scale=2), scale, zero, opset=25, **attributes
    )
    (y,) = quantize.session("reference").run(None, quantize.feeds)
    quantize.matches_specification(0)
    node("DequantizeLinear", y, scale, zero, opset=25, **attributes).matches_specification(0)


@pytest.mark.parametrize("dtype", BYTES)
def test_ties_and_limits_at_every_position(dtype):
    x = np.tile(floats(0.5, 1.5, -0.5, -1.5, 2.5, 1e30, -1e30, np.inf, -np.inf), 9)
    expected = np.clip(np.rint(x) + 3, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    node("QuantizeLinear", x, np.float32(1), dtype(3)).expect(expected)


def test_precision():
    x, one = floats(2049, 2051), np.float32(1)
    node("QuantizeLinear", x, one, np.int16(0), opset=25, precision=TensorProto.FLOAT16).expect(
        np.array([2048, 2052], np.int16)
    )


def test_bad_parameters():
    node("QuantizeLinear", normal(2, 3), scales(2)).fails("scale")
    node("DequantizeLinear", levels(2, 3), scales(3), levels(2)).fails("zero point")


@pytest.mark.parametrize(
    "x",
    [
        normal(3, 7),
        normal(40_001),
        np.abs(normal(33)),
        -np.abs(normal(33)),
        np.zeros(5, np.float32),
    ],
)
def test_dynamic(x):
    node("DynamicQuantizeLinear", x, outputs=3).matches_ort(1e-7)


@pytest.mark.parametrize("backend", ["reference", "onednn"])
def test_dynamic_scale_keeps_nan(backend):
    case = node("DynamicQuantizeLinear", normal(37), outputs=3)
    session = case.session(backend)
    for position in range(37):
        x = normal(37)
        x[position] = np.nan
        assert np.isnan(session.run(None, {"x0": x})[1])


def operand(*shape, dtype, seed=0):
    return (
        levels(*shape, dtype=dtype, seed=seed),
        scales(seed=seed),
        dtype(100 if dtype is np.uint8 else -9),
    )


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("op_type", ["QLinearAdd", "QLinearMul"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 90, 101), (2, 90, 101)),
        ((2, 5, 37), (37,)),
        ((2, 1, 37), (1, 5, 1)),
        ((), (3, 50)),
        ((4, 1, 9), (4, 6, 9)),
    ],
)
def test_binary(dtype, op_type, a, b):
    case = node(
        op_type,
        *operand(*a, dtype=dtype),
        *operand(*b, dtype=dtype, seed=1),
        scales(about=0.04),
        dtype(20),
        constants=[1, 2, 4, 5, 6, 7],
        domain=MICROSOFT,
    )
    expect_levels(case, *case.from_ort())
    assert [each.op_type for each in case.session("onednn").placements()] == [op_type]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", {"channels_last": 0}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearAveragePool", {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}),
        ("QLinearAveragePool", {"kernel_shape": [2, 2], "channels_last": 1}),
    ],
)
def test_unary(dtype, op_type, attributes):
    case = node(
        op_type,
        *operand(2, 5, 6, 7, dtype=dtype),
        np.float32(0.0071),
        dtype(20),
        domain=MICROSOFT,
        **attributes,
    )
    expect_levels(case, *case.from_ort())


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax(opset):
    case = node(
        "QLinearSoftmax",
        *operand(2, 5, 3, dtype=np.uint8),
        np.float32(1 / 256),
        np.uint8(0),
        constants=[1, 2, 3, 4],
        domain=MICROSOFT,
        axis=1,
    )
    case.model.graph.node[0].attribute.add(name="opset", i=opset, type=2)
    case.model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("x0", TensorProto.UINT8, [2, 5, 3])
    )
    expect_levels(case, *case.from_ort())


def test_reduce_mean():
    x, scale, zero = operand(4, 5, 7, dtype=np.uint8)
    expected = np.rint(x.mean(axis=2)).astype(np.uint8)
    expect_levels(
        node(
            "QLinearReduceMean", x, scale, zero, scale, zero, domain=MICROSOFT, axes=[2], keepdims=0
        ),
        expected,
    )


def test_concat_and_where():
    a, b, y = (
        operand(3, 40, dtype=np.uint8),
        operand(3, 40, dtype=np.uint8, seed=1),
        (scales(seed=2), np.uint8(90)),
    )
    for case in (
        node("QLinearConcat", *y, *a, *b, domain=MICROSOFT, axis=1),
        node("QLinearWhere", normal(3, 40) > 0, *a, *b, *y, domain=MICROSOFT),
    ):
        expect_levels(case, *case.from_ort())
