import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.operators.network.nodes import MICROSOFT, ints, node, normal
from tests.operators.quantized.levels import expect_levels, levels, scales

TYPE_PAIRS = list(itertools.product([np.uint8, np.int8], repeat=2))


@pytest.mark.parametrize("constants", [[], [1]])
def test_no_saturation(constants):
    a, b = np.array([[255, 255, 0, 0]], np.uint8), np.array([[127], [127], [0], [0]], np.int8)
    node("MatMulInteger", a, b, constants=constants).expect(np.array([[64770]], np.int32))


@pytest.mark.parametrize(("a_type", "b_type"), TYPE_PAIRS)
@pytest.mark.parametrize("constants", [[], [1, 3]])
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "a_zeros", "b_zeros"),
    [
        ((1, 7), (7, 1), (), ()),
        ((2, 77, 130), (130, 85), (), (85,)),
        ((5, 64), (64, 300), (5,), ()),
        ((2, 1, 4, 9), (3, 9, 20), (2, 1, 4, 1), (3, 1, 20)),
        ((9,), (2, 9, 5), (), ()),
        ((3, 9), (9,), (), ()),
        ((16, 0), (0, 16), (), ()),
        ((0, 4), (4, 3), (), ()),
    ],
)
def test_matmul_integer(a_type, b_type, constants, a_shape, b_shape, a_zeros, b_zeros):
    a, b = levels(*a_shape, dtype=a_type), levels(*b_shape, dtype=b_type)
    a_zero, b_zero = levels(*a_zeros, dtype=a_type), levels(*b_zeros, dtype=b_type, seed=1)
    expected = (a.astype(np.int32) - (a_zero[:, None] if a_zero.ndim == 1 else a_zero)) @ (
        b.astype(np.int32) - b_zero
    )
    case = node("MatMulInteger", a, b, a_zero, b_zero, constants=constants)
    case.expect(expected)
    assert case.is_tuned()


CONVOLUTIONS = [
    ((1, 3, 23, 19), (20, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    ((2, 16, 9, 9), (70, 16, 1, 1), {}),
    ((1, 5, 9, 9), (6, 5, 1, 1), {"strides": [2, 2], "pads": [1, 0, 0, 1]}),
    ((1, 24, 14, 14), (33, 24, 3, 3), {"auto_pad": "SAME_UPPER"}),
    ((2, 6, 8, 7), (9, 2, 3, 2), {"group": 3, "dilations": [2, 2], "pads": [1, 1, 0, 2]}),
    ((1, 8, 5, 5), (6, 4, 1, 1), {"group": 2}),
    ((2, 43, 12, 11), (43, 1, 3, 3), {"group": 43, "pads": [1, 1, 1, 1], "strides": [1, 2]}),
    ((1, 85, 3, 90), (85, 1, 3, 5), {"group": 85, "pads": [2, 1, 2, 3], "dilations": [1, 2]}),
    ((1, 3, 40), (3, 1, 2), {"group": 3, "strides": [7], "pads": [3, 9]}),
    ((1, 3, 6, 20), (4, 3, 3, 3), {"pads": [1, 1, 1, 1]}),
    ((1, 4, 30), (5, 4, 5), {"pads": [2, 2]}),
    ((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), {"pads": [1, 1, 0, 0, 1, 1]}),
]


@pytest.mark.parametrize(("x_type", "w_type"), TYPE_PAIRS)
@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_conv_integer(x_type, w_type, x_shape, w_shape, attributes):
    x, w = levels(*x_shape, dtype=x_type), levels(*w_shape, dtype=w_type)
    w_zero = levels(w_shape[0], dtype=w_type)
    centered = [x.astype(np.float32) - 77, (w.T.astype(np.float32) - w_zero).T]
    (expected,) = node("Conv", *centered, **attributes).from_ort()
    case = node("ConvInteger", x, w, x_type(77), w_zero, constants=[1, 3], **attributes)
    case.expect(expected.astype(np.int32))
    assert {
        each.backend for each in case.session("onednn").placements() if each.op_type != "Transpose"
    } == {"onednn"}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_qlinear_conv(dtype, x_shape, w_shape, attributes):
    channels = w_shape[0]
    x = levels(*x_shape, dtype=dtype), scales(), dtype(31)
    w = levels(*w_shape, dtype=np.int8, bits=7), scales(channels), np.zeros(channels, np.int8)
    bias = levels(channels, dtype=np.int32, bits=14)
    case = node(
        "QLinearConv",
        *x,
        *w,
        scales(about=0.2),
        dtype(50),
        bias,
        constants=range(1, 9),
        **attributes,
    )
    expect_levels(case, *case.from_ort(), share=0)


def test_qlinear_conv_with_channels_last():
    x, w = (
        (levels(2, 6, 5, 4), scales(), np.uint8(31)),
        (levels(7, 4, 3, 3), scales(), np.uint8(128)),
    )
    case = node(
        "QLinearConv",
        *x,
        *w,
        scales(about=0.2),
        np.uint8(99),
        constants=range(1, 8),
        domain=MICROSOFT,
        channels_last=1,
    )
    expect_levels(case, *case.from_ort(), share=0)


A = levels(21, 50), scales(), np.uint8(120)
B = levels(50, 37, dtype=np.int8, bits=7), scales(37), np.zeros(37, np.int8)
Y = scales(about=0.3), np.uint8(130)


@pytest.mark.parametrize("constants", [[], range(1, 8)])
def test_qlinear_matmul(constants):
    case = node("QLinearMatMul", *A, *B, *Y, constants=constants)
    expect_levels(case, *case.from_ort(), share=0)


def test_qlinear_matmul_of_float8():
    def eight(*values):
        return np.array(values, ml_dtypes.float8_e4m3fn)

    two, zero = np.float32(2), eight(0)[0]
    node("QLinearMatMul", eight([1, 2]), two, zero, eight([0.5], [3]), two, zero, two, zero).expect(
        eight([13])
    )


@pytest.mark.parametrize("bias_shape", [(37,), (21, 1), (21, 37)])
def test_qgemm(bias_shape):
    bias = levels(*bias_shape, dtype=np.int32, bits=14)
    node("QGemm", *A, *B, bias, domain=MICROSOFT, alpha=0.5).matches_ort()
    case = node(
        "QGemm",
        A[0].T,
        *A[1:],
        B[0].T,
        *B[1:],
        bias,
        *Y,
        constants=range(1, 9),
        domain=MICROSOFT,
        transA=1,
        transB=1,
    )
    expect_levels(case, *case.from_ort(), share=0)


def test_float_results():
    node(
        "MatMulIntegerToFloat",
        A[0],
        B[0],
        A[1],
        B[1],
        A[2],
        B[2],
        normal(37),
        constants=[1],
        domain=MICROSOFT,
    ).matches_ort()
    node(
        "DynamicQuantizeMatMul", normal(2, 9, 50), *B, normal(37), constants=[1], domain=MICROSOFT
    ).matches_ort()


@pytest.mark.parametrize("with_past", [False, True])
def test_qattention(with_past):
    weights = levels(16, 48, dtype=np.int8, bits=7)
    mask, past = (None, normal(2, 2, 2, 3, 8)) if with_past else (ints(5, 3, dtype=np.int32), None)
    node(
        "QAttention",
        levels(2, 5, 16),
        weights,
        normal(48),
        scales(),
        scales(48, about=0.003),
        mask,
        np.uint8(128),
        np.zeros(48, np.int8),
        past,
        outputs=1 + with_past,
        constants=[1, 2, 4, 7],
        domain=MICROSOFT,
        num_heads=2,
        unidirectional=int(with_past),
    ).matches_ort()


def test_bad_parameters():
    node("QLinearMatMul", *A, *B, scales(37), levels(37)).fails("output's zero point")
    node("QGemm", A[0][None], *A[1:], *B, domain=MICROSOFT).fails("input")
    node("MatMulInteger", A[0], B[0], levels(4)).fails("zero point has shape")
    node("ConvInteger", levels(1, 2, 4), levels(3, 2, 1), None, levels(2), constants=[1, 3]).fails(
        "zero point"
    )
