"""Element-wise operators and casts, against NumPy and ONNX Runtime."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.operators.network.nodes import BACKENDS, floats, ints, node
from tests.operators.tensor.samples import WIDTHS, broadcastable, random_shape, sample

BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
HardSigmoid HardSwish LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
Softplus Softsign Sqrt Tan Tanh ThresholdedRelu""".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", range(40))
def test_broadcasts(seed):
    rng = np.random.default_rng(seed)
    shape = random_shape(rng, 0, 100_000 if seed % 3 == 0 else 3000)
    dtype = [np.int32, np.int64, np.float32, np.float64, np.uint8][seed % 5]
    a, b, c = (sample(rng, broadcastable(rng, shape), dtype, 9) for _ in range(3))
    for op_type, function in BINARY.items():
        node(op_type, a, b).expect(np.asarray(function(a, b)), tolerance=0)
    for op_type, function in (
        ("And", np.logical_and),
        ("Or", np.logical_or),
        ("Xor", np.logical_xor),
    ):
        node(op_type, a > 2, b > 2).expect(np.asarray(function(a > 2, b > 2)))
    x, y = a.astype(WIDTHS[seed % 5]), b.astype(WIDTHS[seed % 5])
    node("Where", c > 2, x, y).expect(np.where(c > 2, x, y), tolerance=0)


@pytest.mark.parametrize("op_type", UNARY)
def test_unary_matches_ort(op_type):
    for span in 0.99, 9:
        node(op_type, np.linspace(-span, span, 200, dtype=np.float32)).matches_ort(1e-5)


@pytest.mark.parametrize("op_type", UNARY)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_value_gives_the_same_bits_at_any_position(op_type, backend):
    session = node(op_type, floats(0)).session(backend)
    for value in -0.73, 1.9, np.nan:
        results = np.concatenate(
            [session.run(None, {"x0": np.full(n, value, np.float32)})[0] for n in range(1, 71)]
        )
        assert np.isnan(results).all() or len(set(results.view(np.uint32))) == 1
        assert np.isnan(results).all() or not np.isnan(value)


def test_nan_at_any_position_survives():
    for length in range(1, 71):
        x = np.where(np.eye(length), np.nan, 1).astype(np.float32)
        zero, two = np.float32(0), np.float32(2)
        for case in (
            node("Relu", x),
            node("Max", x, zero),
            node("Max", zero, x),
            node("Min", x, two),
            node("Min", two, x),
            node("Clip", x, zero, two),
        ):
            case.expect(x)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division(dtype):
    lowest = np.iinfo(dtype).min
    a, b = ints(-7, 7, lowest, dtype=dtype), ints(2, -2, -1, dtype=dtype)
    node("Div", a, b).expect(ints(-3, -3, lowest, dtype=dtype))
    node("Mod", a, b).expect(ints(1, -1, 0, dtype=dtype))
    node("Mod", a, b, fmod=1).expect(ints(-1, 1, 0, dtype=dtype))
    for op_type in "Div", "Mod":
        node(op_type, a, ints(1, 0, 1, dtype=dtype)).fails("division by zero")


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_quotients_of_every_magnitude(dtype):
    powers = 2 ** np.arange(8 * np.dtype(dtype).itemsize - 1, dtype=dtype)
    b = np.concatenate([powers, powers[1:] - 1, -powers, -powers - 1])
    a = b[:, None]
    node("Div", a, b).expect((a - np.fmod(a, b)) // b)
    node("Mod", a, b).expect(a % b)
    node("Mod", a, b, fmod=1).expect(np.fmod(a, b))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
def test_large_integers_are_exact(dtype):
    a = np.iinfo(dtype).max - np.arange(40, dtype=dtype)
    b = a[::-1]
    for op_type, function in BINARY.items():
        node(op_type, a, b).expect(function(a, b))
    node("Div", a, dtype(3)).expect(a // dtype(3))
    node("Abs", a).expect(a)
    node("BitwiseNot", a).expect(~a)
    node("Clip", a, a[9], a[3]).expect(a.clip(a[9], a[3]))
    node("Clip", a, None, a[3]).expect(a.clip(None, a[3]))


def test_integer_powers():
    node("Pow", ints(3, -1, 2, -2), ints(39, -3, -1, 63)).expect(ints(3**39, -1, 0, -(2**63)))
    node("Pow", ints(0), ints(-1)).fails("division by zero")
    node("Pow", floats(-2, 3), np.int64(3), constants=[1]).expect(floats(-8, 27))


def test_a_shift_past_the_width_gives_zero():
    for dtype, direction in itertools.product([np.uint8, np.uint32, np.uint64], ["LEFT", "RIGHT"]):
        amounts = ints(8 * np.dtype(dtype).itemsize, 200, dtype=dtype)
        node("BitShift", dtype(255), amounts, direction=direction).expect(np.zeros(2, dtype))


def test_legacy_broadcast_aligns_at_the_axis():
    a, b = np.ones((2, 3, 3), np.float32), floats(1, 2, 3)
    node("Add", a, b, broadcast=1, axis=1, opset=6).expect(a + b[:, None])
    node("Add", a, b, broadcast=1, opset=6).expect(a + b)
    node("PRelu", -a, b, opset=6).expect(-a * b[:, None])


def cast(x, dtype, **attributes):
    return node(
        "Cast", x, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), opset=25, **attributes
    )


CAST_TYPES = [
    np.bool_,
    np.int8,
    np.uint8,
    np.int16,
    np.int32,
    np.int64,
    np.float16,
    ml_dtypes.bfloat16,
    np.float32,
    np.float64,
]


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(CAST_TYPES, 2)))
def test_casts(source, target):
    x = (np.arange(20_037) % 509 / 4).astype(source)
    cast(x, target).expect(x.astype(np.float64).astype(target), tolerance=0)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_half_and_every_tie_between_two(half):
    halves = np.arange(1 << 16, dtype=np.uint16).view(half)
    exact = halves.astype(np.float32)
    cast(halves, np.float32).expect(exact, tolerance=0)
    ties = exact[:-1] / 2 + exact[1:] / 2
    x = np.concatenate(
        [
            exact,
            ties,
            np.nextafter(ties, np.inf),
            np.nextafter(ties, -np.inf),
            floats(65520, 1e9, -3.4e38),
        ]
    )
    cast(x, half).expect(x.astype(half), tolerance=0)


def test_floats_beyond_an_integer_type_wrap():
    x = np.tile(floats(-1.9, 300, 2.0**31, 2.0**40, np.nan, np.inf), 300)
    whole = np.tile(ints(-1, 300, 2**31, 2**40, 0, 0), 300)
    for dtype in np.int64, np.int32, np.uint8:
        cast(x, dtype).expect(whole.astype(dtype))


def test_strings():
    cast(floats(0.1, 1e-7, 314.15926, np.nan, -np.inf), object).matches_ort()
    cast(ints(-(2**63), 5), object).matches_ort()
    cast(np.array(["1e-5", "+INF", "nan", "-3"], object), np.float32).expect(
        floats(1e-5, np.inf, np.nan, -3)
    )
    cast(np.array([str(2**62 + 1), "100.5"], object), np.int64).expect(ints(2**62 + 1, 100))
    cast(np.array(["pi"], object), np.float32).fails('"pi" is not a number')


def test_errors():
    node("Add", floats(1, 2), floats(1, 2, 3)).fails(r"\[2\].*\[3\]")
    node("PRelu", floats(1), floats(1, 2)).fails("slope")
    node("Clip", floats(1), floats(1, 2)).fails("min must have one element")
    node("BitCast", floats(1), to=onnx.TensorProto.INT64, opset=26).fails("widths differ")
