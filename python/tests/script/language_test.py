"""What is refused, and what is proved, before any compiler runs."""

import textwrap

import pytest

from ortolan.script import ScriptError, from_source
from ortolan.script import relax as R
from ortolan.script import tir as T
from ortolan.script._kernel.cpp_library import library_source

KERNEL = """\
@T.prim_func
def kernel(x: T.Buffer(("n",), "float32"), k: T.Buffer(("n",), "int32"), s: T.int64):
    n = T.int64()
"""
GRAPH = """\
@I.ir_module
class Module:
    @T.prim_func
    def copy(x: T.Buffer(("n",), "float32"), y: T.Buffer(("n",), "float32")):
        x[0] = y[0]
    @R.function
    def main(x: R.Tensor(("n", 3), "float32"), k: R.Tensor((4,), "int32")):
"""


def kernel(body):
    return from_source(KERNEL + textwrap.indent(body, " " * 4))


def test_an_error_has_its_file_and_line():
    with pytest.raises(ScriptError) as caught:

        @T.prim_func
        def chatty(x: T.Buffer((1,), "float32")):
            print(x[0])

    assert (caught.value.filename, caught.value.text.strip()) == (__file__, "print(x[0])")
    assert str(caught.value).startswith(f"{__file__}:{caught.value.lineno}: ")


@pytest.mark.parametrize(
    "body, line, message",
    [
        ("try:\n  pass\nfinally:\n  pass", 1, "`try:` is not supported"),
        ("x[0] = sum([1])", 1, "a call to sum"),
        ("x[0] = T.mystery(1)", 1, "T.mystery"),
        ("x[0] = [i for i in x]", 1, "not supported"),
        ("x[0:2] = 1", 1, "not supported"),
        ("x[0, 1] = 1", 1, "rank 1"),
        ("x[0.5] = 1", 1, "expected an integer"),
        ("k[0] = x[0]", 1, "T.cast"),
        ("k[0] = 2 ** 40", 1, "does not fit in int32"),
        ("x[0] = x[0] & 1", 1, "needs integers"),
        ("x[0] = x", 1, "needs an index"),
        ("x[0] = nowhere", 1, "not defined"),
        ("if s:\n  a = 1\nx[0] = a", 3, "not assigned on every path"),
        ("for i in range(n):\n  i = 2", 2, "cannot assign"),
        ("for i in range(n):\n  pass\nx[0] = i", 3, "not assigned on every path"),
        ("for i in x:\n  pass", 1, "a loop must be over"),
        ("for i, j in T.grid(n):\n  pass", 1, "needs 1 variable"),
        ("for i, j in T.grid(n, n):\n  break", 1, "cannot leave"),
        ("a = 0\nfor i in T.parallel(n):\n  a += 1", 3, "would race"),
        ("for i in T.parallel(n):\n  x[0] += k[i]", 1, r"would race on x\[0\]"),
        ("for i in T.parallel(n):\n  return", 2, "cannot leave"),
        ("with T.init():\n  pass", 1, "inside one"),
        ("return 1", 1, "not supported"),
        ("m = T.int64()\nx[m] = 0", -1, 'size "m" is not'),
    ],
)
def test_refused_kernels(body, line, message):
    with pytest.raises(ScriptError, match=message) as caught:
        kernel(body)
    assert caught.value.lineno == KERNEL.count("\n") + line


@pytest.mark.parametrize(
    "body, line, message",
    [
        ("y = x\nreturn R.mystery(y)", 2, "R.mystery"),
        ("return R.add(x, k)", 1, "Add of float32"),
        ("return R.matmul(x, R.zeros((4, 4)))", 1, "MatMul"),
        ("return R.relu(x, slope=2)", 1, 'no attribute "slope"'),
        ("return R.reshape(x, ('q', 3))", 1, 'size "q"'),
        ("while True:\n  pass", 1, "not supported"),
        ("if x.shape[0]:\n  pass", 1, "not known until"),
        ("y = x", 1, "must return"),
        ("return Module.main(x, k)", 1, "cannot call itself"),
        ("return R.call_tir(Module.copy, (x[0],))", 1, "none of its inputs"),
        ("return R.call_tir('other', (x,))", 1, "'other' not found"),
    ],
)
def test_refused_graphs(body, line, message):
    with pytest.raises(ScriptError, match=message) as caught:
        from_source(GRAPH + textwrap.indent(body, " " * 8))
    assert caught.value.lineno == GRAPH.count("\n") + line


def test_a_function_without_source_is_refused():
    with pytest.raises(ScriptError, match="from_source"):
        exec(KERNEL, {"T": T})


def test_a_size_is_never_run_as_code():
    with pytest.raises(ValueError, match="is not a size"):
        R.Tensor(("print(1)",), "float32")


def checks(body):
    source = library_source("", {"kernel": kernel(body).tree})
    return "hoisted" if "AllInRange" in source else "inline" if "FailIndex" in source else "none"


@pytest.mark.parametrize(
    "body, expected",
    [
        ("for i in range(n): x[i] = x[n - 1 - i]", "none"),
        ("for i in range(1, n - 1): x[i] = k[i - 1] + k[i + 1]", "none"),
        ("for i in range(n): x[i] = k[i - 1] if i != 0 else 0", "none"),
        ("for i in range(n): x[i] = k[min(max(k[i], 0), n - 1)]", "none"),
        ("for i in range(n): x[k[i] % n] = 0", "none"),
        ("for i, j in T.grid(n // 4, 4): x[i * 4 + j] = 0", "none"),
        ("for i in range(0, n, 8):\n for j in range(min(8, n - i)): x[i + j] = 0", "none"),
        ("for i in range(n):\n j = k[i]\n if 0 <= j < n: x[j] = 0", "none"),
        ("for i in range(n):\n if i + 1 >= n: continue\n x[i + 1] = 0", "none"),
        ("for i in range(n): x[i + 1] = 0", "hoisted"),
        ("for i in range(n): x[i * s] = 0", "hoisted"),
        # The sum may wrap, so the test says nothing about it.
        ("for i in range(n):\n if s >= 0 and i + s < n: x[i + s] = 0", "hoisted"),
        ("for i in range(n): x[k[i]] = 0", "inline"),
        ("j = 0\nif j < n:\n j += 1\n x[j] = 0", "inline"),
        ("if 0 <= k[0] < n:\n k[0] += 1\n x[k[0]] = 0", "inline"),
    ],
)
def test_bounds_checks(body, expected):
    assert checks(body) == expected
