import ml_dtypes
import numpy as np
import pytest

from tests.operators.network.nodes import MICROSOFT, ints, node, normal
from tests.operators.quantized.levels import levels, scales


def matmul_nbits(a, columns, bits=4, block=32, zeros=None, bias=False, groups=None, **attributes):
    depth = a.shape[-1]
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": levels(columns, -(-blocks * bits // 8)),
        "float": scales(columns, blocks, about=1 << bits - 1),
    }[zeros]
    inputs = (
        levels(columns, blocks, block * bits // 8),
        scales(columns, blocks).astype(a.dtype),
        zero_points,
        groups,
        normal(columns) if bias else None,
    )
    return node(
        "MatMulNBits",
        a,
        *inputs,
        constants=range(1, 6),
        domain=MICROSOFT,
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
        **attributes,
    )


@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, None), (4, "packed"), (4, "float"), (8, None), (8, "packed"), (2, None)]
)
@pytest.mark.parametrize(
    ("rows", "depth", "columns", "block"),
    [(1, 576, 300, 32), (3, 75, 5, 16), (13, 200, 83, 128), (70, 96, 48, 32)],
)
def test_matmul_nbits(bits, zeros, rows, depth, columns, block):
    arguments = normal(1, rows, depth), columns, bits, block, zeros, rows > 1
    case = matmul_nbits(*arguments)
    expected = case.from_ort()
    case.expect(*expected)
    assert case.is_tuned()
    # Rounding each input to one of 255 levels is allowed here.
    matmul_nbits(*arguments, accuracy_level=4).expect(*expected, tolerance=1e-2)


def test_matmul_nbits_in_half_precision():
    matmul_nbits(normal(2, 64, dtype=np.float16), 9).matches_ort(2e-3)


def test_group_indices():
    matmul_nbits(normal(2, 64), 9, groups=levels(64, bits=1).astype(np.int32)).matches_ort()
    matmul_nbits(normal(2, 64), 9, groups=np.full(64, 2, np.int32)).fails("g_idx holds 2")


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_input_stays_in_its_row(level, value):
    a = normal(2, 64)
    a[1, 40] = value
    case = matmul_nbits(a, 20, accuracy_level=level)
    (y,) = case.session("onednn").run(None, case.feeds)
    assert np.isfinite(y).sum(axis=1).tolist() == [20, 0]


def test_short_weights():
    node(
        "MatMulNBits",
        normal(1, 32),
        levels(4, 1, 8),
        scales(4),
        constants=[1, 2],
        domain=MICROSOFT,
        K=32,
        N=4,
        bits=4,
        block_size=32,
    ).fails("must have 64 elements")


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize("constants", [[], [1, 2]])
def test_bnb4(quant_type, constants):
    node(
        "MatMulBnb4",
        normal(2, 3, 21),
        levels(95),
        scales(12),
        constants=constants,
        domain=MICROSOFT,
        K=21,
        N=9,
        block_size=16,
        quant_type=quant_type,
    ).matches_ort()


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 2), (1, 1), (2, 0), (-1, -1)])
@pytest.mark.parametrize("with_zeros", [False, True])
def test_gather_four_bit_types(dtype, gather_axis, quantize_axis, with_zeros):
    shape = [18, 20, 40]
    data = levels(*shape, bits=4).astype(dtype)
    shape[quantize_axis] = -(-shape[quantize_axis] // 16)
    zeros = levels(*shape, bits=4).astype(dtype) if with_zeros else None
    node(
        "GatherBlockQuantized",
        data,
        ints(17, -1, 0, 3).reshape(2, 2),
        scales(*shape),
        zeros,
        constants=[0, 2, 3],
        domain=MICROSOFT,
        gather_axis=gather_axis,
        quantize_axis=quantize_axis,
        block_size=16,
    ).matches_ort()


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("with_zeros", [False, True])
def test_gather_packed_bytes(bits, with_zeros):
    inputs = (
        levels(10, 64 * bits // 8),
        ints(9, 2),
        scales(10, 4),
        levels(10, 4 * bits // 8) if with_zeros else None,
    )
    node("GatherBlockQuantized", *inputs, domain=MICROSOFT, block_size=16, bits=bits).matches_ort()


def test_gather_outside():
    node(
        "GatherBlockQuantized",
        levels(10, 8),
        ints(10),
        scales(10, 1),
        domain=MICROSOFT,
        block_size=16,
    ).fails("index 10 is outside")
