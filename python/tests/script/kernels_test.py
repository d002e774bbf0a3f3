"""Kernels that run. They share one module, so that the compiler runs once."""

import math
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ortolan
from ortolan.script import BasePyModule
from ortolan.script import ir as I
from ortolan.script import relax as R
from ortolan.script import tir as T

TILE = 8
Vector = T.Buffer(("n",), "float32")
Integers = T.Buffer(("n",), "int32")


@I.ir_module
class Kernels(BasePyModule):
    @T.prim_func
    def root(src: T.handle, dst: T.handle):
        T.func_attr({"tir.noalias": True})
        n = T.int64()
        x = T.match_buffer(src, (n,), "float32")
        y = T.match_buffer(dst, (n,), "float32")
        for i in range(n):
            y[i] = T.sqrt(T.max(x[i], 0.0))

    @T.prim_func
    def scale(x: Vector, factor: T.float32, y: Vector):
        for i in T.parallel(x.shape[0]):
            y[i] = x[i] * factor

    @T.prim_func
    def total(x: Vector, out: T.Buffer((), "float32"), largest: T.Buffer((1,), "float32")):
        best = T.min_value("float32")
        out[()] = 0
        for i in T.serial(len(x)):
            out[()] += x[i]
            best = T.max(best, x[i])
        largest[0] = best

    @T.prim_func
    def blur(x: T.Buffer(("h", "w"), "float32"), y: T.Buffer(("h", "w"), "float32")):
        h, w = T.int64(), T.int64()
        for i, j in T.grid(h, w):
            left = T.if_then_else(j > 0, x[i, j - 1], 0.0)
            below = x[i + 1, j] if i + 1 < h else 0.0
            y[i, j] = x[i, j] + left + below

    @T.prim_func
    def collatz(x: Integers, steps: Integers):
        for i in range(len(x)):
            value = T.int64(x[i])
            count = 0
            while True:
                if value == 1:
                    break
                elif value % 2 == 0:
                    following = value // 2
                else:
                    following = 3 * value + 1
                value, count = following, count + 1
            steps[i] = count

    @T.prim_func
    def matmul(a: T.handle, b: T.handle, c: T.handle):
        m, k, n = T.int64(), T.int64(), T.int64()
        A = T.match_buffer(a, (m, k), "float32")
        B = T.match_buffer(b, (k, n), "float32")
        C = T.match_buffer(c, (m, n), "float32")
        for i, j, p in T.grid(m, n, k):
            with T.block("C"):
                vi, vj, vp = T.axis.remap("SSR", [i, j, p])
                T.reads(A[vi, vp], B[vp, vj])
                T.writes(C[vi, vj])
                with T.init():
                    C[vi, vj] = T.float32(0)
                C[vi, vj] = C[vi, vj] + A[vi, vp] * B[vp, vj]

    @T.prim_func
    def tiled_matmul(A: T.Buffer(("m", "k")), B: T.Buffer(("k", "n")), C: T.Buffer(("m", "n"))):
        m, k, n = T.int64(), T.int64(), T.int64()
        for io in T.parallel(T.ceildiv(m, TILE)):
            for jo in range(0, n, TILE):
                tile = T.alloc_buffer((TILE, TILE), "float32")
                rows, columns = min(TILE, m - io * TILE), min(TILE, n - jo)
                for p, i, j in T.grid(k, rows, columns):
                    tile[i, j] += A[io * TILE + i, p] * B[p, jo + j]
                for i, j in T.grid(rows, columns):
                    C[io * TILE + i, jo + j] = tile[i, j]

    @T.prim_func
    def split_row_sums(x: T.Buffer(("m", "n")), y: T.Buffer(("m",))):
        m, n = x.shape[0], x.shape[1]
        for i, outer, inner in T.grid(m, (n + 3) // 4, 4):
            with T.block("sum"):
                vi = T.axis.spatial(m, i)
                vk = T.axis.reduce(n, outer * 4 + inner)
                T.where(outer * 4 + inner < n)
                with T.init():
                    y[vi] = 100.0
                y[vi] += x[vi, vk]

    @T.prim_func
    def reverse(x: Vector, y: Vector):
        n = T.int64()
        copy = T.alloc_buffer((n,), "float32")
        for i in range(n - 1, -1, -1):
            copy[n - 1 - i] = x[i]
        for i in range(n):
            y[i] = copy[i]

    @T.prim_func
    def mirror(x: Vector, y: Vector):
        for i in range(len(x)):
            y[i] = x[len(x) - 1 - i]

    @T.prim_func
    def scatter(indices: Integers, y: T.Buffer(("m",), "float32")):
        for i in T.parallel(len(indices)):
            y[indices[i]] = 1.0

    @T.prim_func
    def stride(offset: T.int64, step: T.int64, count: T.int64, y: Vector):
        for i in range(count):
            if offset + i * step < len(y) or i > 2:
                y[offset + i * step] = 1.0

    @T.prim_func
    def divide(a: Integers, b: Integers, quotient: Integers, remainder: Integers):
        for i in range(len(a)):
            assert a[i] != 13, 'unlucky %s "\\'
            quotient[i] = a[i] // b[i]
            remainder[i] = a[i] % b[i]

    @T.prim_func
    def pad(x: Vector, y: T.Buffer(("n + extra",)), extra: T.int32):
        for i in range(len(x)):
            y[i] = x[i]

    @T.prim_func
    def convert(
        x: Vector,
        half: T.Buffer(("n",), "float16"),
        brain: T.Buffer(("n",), "bfloat16"),
        byte: T.Buffer(("n",), "int8"),
        positive: T.Buffer(("n",), "bool"),
    ):
        for i in range(len(x)):
            half[i] = brain[i] = x[i]
            byte[i] = T.cast(x[i], "int8")
            positive[i] = x[i] > 0

    @T.prim_func
    def widen(half: T.Buffer(("n",), "float16"), y: Vector):
        for i in range(len(y)):
            y[i] = half[i]

    @T.prim_func
    def tenth(x: T.Buffer(("n",), "float64"), y: T.Buffer((1,), "float64")):
        factor = 0.1
        total = 0
        for i in range(len(x)):
            total += x[i] * factor
        y[0] = total

    @T.prim_func
    def hash_bytes(x: T.Buffer(("n",), "uint8"), y: T.Buffer((2,), "uint64")):
        state = T.uint64(0xCBF29CE484222325)
        for i in range(len(x)):
            state = (state ^ x[i]) * 0x100000001B3
        y[0] = state
        y[1] = state > -1

    @T.prim_func
    def maths32(x: Vector, y: T.Buffer((5, "n"))):
        for i in range(len(x)):
            y[0, i], y[1, i], y[2, i] = T.exp(x[i]), T.log(x[i]), T.tanh(x[i])
            y[3, i], y[4, i] = T.sigmoid(x[i]), T.erf(x[i])

    @T.prim_func
    def maths64(x: T.Buffer(("n",), "float64"), y: T.Buffer((5, "n"), "float64")):
        for i in range(len(x)):
            y[0, i], y[1, i], y[2, i] = math.exp(x[i]), np.log(x[i]), T.tanh(x[i])
            y[3, i], y[4, i] = T.sigmoid(x[i]), T.erf(x[i])

    @T.prim_func
    def other_maths(x: Vector, y: T.Buffer((8, "n"))):
        for i in range(len(x)):
            v = x[i]
            y[0, i], y[1, i], y[2, i], y[3, i] = T.sin(v), T.atan2(v, 2), v**3, T.rsqrt(abs(v))
            y[4, i], y[5, i], y[6, i], y[7, i] = T.round(v), v // 0.3, v % -0.7, T.floor(v)

    @I.pyfunc
    def pipeline(self, x):
        vector = R.Tensor(("n",), "float32")
        scaled = self.call_tir(self.scale, [x, 4.0], out_sinfo=vector)
        return self.call_tir("reverse", self.call_tir(self.root, [scaled], vector), vector)

    @I.pyfunc
    def safe_divide(self, a, b):
        try:
            return self.call_tir(self.divide, [a, b])[0]
        except ZeroDivisionError:
            return np.where(b == 0, 0, a // np.where(b == 0, 1, b))


@pytest.fixture(scope="module")
def module():
    return Kernels()


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("n", [0, 1, 37, 20_000])
def test_three_kernel_pipeline(module, n):
    x = floats(n)
    assert_array_equal(module.pipeline(x), np.sqrt(np.maximum(x * 4, 0))[::-1])


def test_every_length_and_alignment(module):
    for n in range(170):
        x = floats(n)
        for start in range(1, 17):
            memory = np.full(200, -1, np.float32)
            expected = memory.copy()
            expected[start : start + n] = np.sqrt(np.maximum(x, 0))
            module.root(x, memory[start : start + n])
            assert (memory == expected).all(), (n, start)


def test_two_dimensions(module):
    x = floats(5, 19)
    padded = np.pad(x, 1)
    assert_array_equal(module.call_tir("blur", [x]), x + padded[1:-1, :-2] + padded[2:, 1:-1])


def test_branches_and_while(module):
    assert_array_equal(module.call_tir("collatz", [ints(1, 6, 27)]), [0, 8, 111])


@pytest.mark.parametrize("name", ["matmul", "tiled_matmul"])
@pytest.mark.parametrize("m, k, n", [(1, 1, 1), (3, 70, 5), (33, 17, 20)])
def test_sizes_bind_by_name(module, name, m, k, n):
    a, b = floats(m, k), floats(k, n)
    c = module.call_tir(name, [a, b], R.Tensor(("m", "n"), "float32"))
    assert_allclose(c, a @ b, atol=1e-4)
    dirty = np.full_like(c, np.nan)
    module.get_function(name)(a, b, dirty)
    assert_array_equal(dirty, c)


def test_init_of_a_split_axis(module):
    x = floats(3, 10)
    assert_allclose(module.call_tir("split_row_sums", [x]), 100 + x.sum(1), rtol=1e-6)


@pytest.mark.parametrize("n", [1, 31, 32, 1000])
def test_reductions(module, n):
    x = floats(n)
    total, largest = module.call_tir("total", [x])
    assert total.shape == () and largest[0] == x.max()
    assert_allclose(total, x.sum(dtype=np.float64), atol=1e-4)
    x[n // 3] = np.nan
    assert all(np.isnan(result) for result in module.call_tir("total", [x]))


def test_max_keeps_nan(module):
    assert np.isnan(module.call_tir("root", [np.full(40, np.nan, np.float32)])).all()


def test_python_catches_a_kernels_error(module):
    assert_array_equal(module.safe_divide(ints(7, -7), ints(2, 2)), [3, -4])
    assert_array_equal(module.safe_divide(ints(7, -7), ints(0, 2)), [0, -4])


def test_integer_division(module):
    a, b = ints(7, -7, 7, -7, -(2**31)), ints(2, 2, -2, -2, -1)
    quotient, remainder = module.call_tir("divide", [a, b])
    assert_array_equal(quotient, [3, -4, -4, 3, -(2**31)])
    assert_array_equal(remainder, [1, 1, -1, -1, 0])
    with pytest.raises(AssertionError, match=r'unlucky %s "\\$'):
        module.call_tir("divide", [ints(13), ints(1)])


@pytest.mark.parametrize("index", [-1, 4, 2**31 - 1])
@pytest.mark.parametrize("count", [1, 20_000])
def test_an_index_out_of_range_writes_nothing(module, index, count):
    memory = np.zeros(12, np.float32)
    message = (
        rf'"scatter": index {index} is out of range for size 4, at axis 0 of y\[indices\[i\]\]'
    )
    with pytest.raises(IndexError, match=message):
        module.scatter(np.full(count, index, np.int32), memory[4:8])
    assert not memory.any()


@pytest.mark.parametrize(
    "offset, step, count", [(0, 1, 5), (1, -1, 3), (0, 2**62, 5), (2**63 - 1, 1, 2)]
)
def test_hoisted_checks_see_wrapped_indices(module, offset, step, count):
    memory = np.zeros(12, np.float32)
    with pytest.raises(IndexError):
        module.stride(offset, step, count, memory[4:8])
    assert not memory[:4].any() and not memory[8:].any()


def test_sizes_from_a_scalar_or_from_out_sinfo(module):
    for extra in (1, 3):
        padded = module.call_tir("pad", [floats(2), extra], R.Tensor(("n + extra",), "float32"))
        assert_array_equal(padded, np.pad(floats(2), (0, extra)))
    assert_array_equal(module.call_tir("scatter", [ints(2)], R.Tensor((3,), "float32")), [0, 0, 1])


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda m: m.root(floats(3)), TypeError, "takes 2 arguments"),
        (lambda m: m.root(floats(3), floats(4)), ValueError, "must be 3, but is 4"),
        (lambda m: m.root(floats(3, 1), floats(3)), ValueError, "rank 2"),
        (lambda m: m.root(np.zeros(3), floats(3)), TypeError, '"x" must be float32.*float64'),
        (lambda m: m.root(floats(3), [0.0] * 3), TypeError, "writes to it"),
        (lambda m: m.root(floats(1), np.frombuffer(b"1234", "f")), ValueError, "read-only"),
        (lambda m: m.root(None, floats(3)), TypeError, '"x" must be float32'),
        (lambda m: m.pad(floats(3), floats(2), -1), ValueError, 'size "extra" cannot be -1'),
        (lambda m: m.pad(floats(3), floats(4), 1.5), TypeError, '"extra" must be int32'),
        (lambda m: m.pad(floats(3), floats(4), 2**32 + 1), TypeError, '"extra" must be int32'),
        (lambda m: m.divide(ints(1), ints(1), *[ints(1)] * 2), ValueError, "share memory"),
        (lambda m: m.call_tir("matmul", [floats(2, 3), floats(4, 5)]), ValueError, "must be 3"),
        (lambda m: m.call_tir("root", [floats(3)], R.Tensor((4,))), ValueError, "must be 3"),
        (lambda m: m.call_tir("root", [floats(3)], R.Tensor(("q",))), ValueError, '"q".*: n'),
        (lambda m: m.call_tir("root", [floats(3)], R.Tensor("n", "int8")), TypeError, "int8"),
        (lambda m: m.call_tir("root", [floats(3)] * 2), TypeError, "2 parameters"),
        (lambda m: m.call_tir("scatter", [ints(0)]), ValueError, "cannot infer"),
        (lambda m: m.call_tir("missing", []), ValueError, "'missing' not found.*root"),
    ],
)
def test_bad_calls(module, call, error, message):
    with pytest.raises(error, match=message):
        call(module)


def test_strided_and_overlapping_arguments(module):
    table = floats(6, 2)
    module.mirror(table[:, 0].astype(">f4"), table[:, 1])
    assert_array_equal(table[:, 1], table[::-1, 0])
    x = floats(50)
    module.mirror(x, x)
    assert_array_equal(x, floats(50)[::-1])
    assert_array_equal(module.call_tir("scale", [[1, 2], np.float64(2)]), [2, 4])


def test_other_tensors_share_memory_and_come_back(module):
    y = np.zeros(3, np.float32)
    x = ortolan.OrtValue.ortvalue_from_numpy(np.array([1, 4, 9], np.float32))
    module.root(x, ortolan.OrtValue.ortvalue_from_numpy(y))
    assert_array_equal(y, [1, 2, 3])
    result = module.call_tir("root", [x])
    assert isinstance(result, ortolan.OrtValue)
    assert_array_equal(result.numpy(), y)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_conversions(module):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_array_equal(module.call_tir("widen", [halves]), halves.astype(np.float32))
    x = np.arange(0, 1 << 32, 1 << 12, dtype=np.uint32)
    x = np.concatenate([x, x + 1]).view(np.float32)
    half, brain, byte, positive = module.call_tir("convert", [x])
    assert_array_equal(half, x.astype(np.float16))
    assert_array_equal(brain.astype(np.float32), x.astype(ml_dtypes.bfloat16).astype(np.float32))
    assert_array_equal(byte, np.nan_to_num(x).clip(-128, 127).astype(np.int8))
    assert_array_equal(positive, x > 0)


def test_locals_take_the_type_of_what_they_hold(module):
    assert module.call_tir("tenth", [np.array([1.0, 2.0])])[0] == 0.1 + 0.2
    digest = module.call_tir("hash_bytes", [np.frombuffer(b"foobar", np.uint8)])
    assert digest.tolist() == [0x85944171F73967E8, 1]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_maths_is_within_four_ulp(module, dtype):
    generator = np.random.default_rng(0)
    any_bits = np.frombuffer(generator.bytes(200_000), dtype)
    ordinary = [generator.uniform(-limit, limit, 20_000) for limit in (1, 5, 110, 760)]
    x = np.concatenate([any_bits, *ordinary, [0, -0.0, 1, np.inf, -np.inf, np.nan]]).astype(dtype)
    wide = x.astype(np.longdouble)
    erf = np.array([math.erf(value) for value in x.tolist()])
    exact = np.array([np.exp(wide), np.log(wide), np.tanh(wide), 1 / (1 + np.exp(-wide)), erf])
    actual = module.call_tir(f"maths{x.itemsize * 8}", [x])
    rounded = exact.astype(dtype)
    finite = np.isfinite(rounded)
    assert_array_equal(actual[~finite], rounded[~finite])
    assert (abs(actual - exact) / np.spacing(abs(rounded)))[finite].max() <= 4


def test_other_maths(module):
    x = np.append(floats(50) * 3, np.float32([0.5, 1.5, -2.5]))
    expected = [np.sin(x), np.arctan2(x, 2), x**3, abs(x) ** -0.5]
    expected += [np.round(x), x // 0.3, x % -0.7, np.floor(x)]
    assert_allclose(module.call_tir("other_maths", [x]), expected, rtol=1e-6)


def test_concurrent_calls(module):
    inputs = [floats(20_000 + i) for i in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(lambda x: module.call_tir("scale", [x, 2]), inputs)):
            assert_array_equal(y, x * 2)
