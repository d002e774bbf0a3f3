"""Times the kernels of `ortolan.script` beside Numba and Apache TVM, and the cost of its calls.

    tools/python -m tests.script.benchmark [--seconds S]

Each compiler gets the same loops and the same arrays, on one thread. Numba and TVM are allowed
fast maths. The contestants take turns, and each figure is the processor time of the median turn,
as the geometric mean over several copies of the arrays.
"""

import argparse
import functools
import importlib.util
import math
import statistics
import subprocess
import sys
import textwrap
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortolan.script import from_source
from ortolan.script import relax as R

Call = Callable[[], Any]
_TURN_SECONDS = 0.002
_NODES = 20
# Where arrays happen to lie in the caches moves each time by a few percent.
_PLACEMENTS = 6


@dataclass(frozen=True)
class Case:
    name: str
    # The shapes of `a`, `b` and `out`, in terms of `m` and `n`.
    shapes: tuple[str, str, str]
    body: str
    expected: Callable[[Any, Any], Any]


def _stencil(a: Any, _: Any) -> Any:
    return np.pad(
        0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]), 1
    )


CASES = [
    Case(
        "element-wise",
        ("m, n", "m, n", "m, n"),
        """
        for i in range(m):
            for j in range(n):
                out[i, j] = T.max(a[i, j] * T.float32(2) + b[i, j], T.float32(0))
        """,
        lambda a, b: np.maximum(a * 2 + b, 0),
    ),
    Case(
        "stencil",
        ("m, n", "m, n", "m, n"),
        """
        for i in range(1, m - 1):
            for j in range(1, n - 1):
                out[i, j] = T.float32(0.2) * (
                    a[i, j] + a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]
                )
        """,
        _stencil,
    ),
    Case(
        "reduction",
        ("m, n", "m, n", "m,"),
        """
        for i in range(m):
            total = T.float32(0)
            for j in range(n):
                total += a[i, j] * b[i, j]
            out[i] = total
        """,
        lambda a, b: (a * b).sum(1),
    ),
    Case(
        "exp and tanh",
        ("m, n", "m, n", "m, n"),
        """
        for i in range(m):
            for j in range(n):
                out[i, j] = T.exp(a[i, j]) * T.tanh(b[i, j])
        """,
        lambda a, b: np.exp(a) * np.tanh(b),
    ),
]
SIZES = [(64, 512), (2000, 2000)]

_MODULE = f"""
Vector = R.Tensor(("n",), "float32")

@I.ir_module
class Small(BasePyModule):
    @T.prim_func
    def root(x: Vector, y: Vector):
        for i in range(len(x)):
            y[i] = T.sqrt(T.max(x[i], 0.0))

    @I.pyfunc
    def same(self, x):
        return x

    @R.function
    def main(x: Vector):
        return R.call_tir(Small.root, (R.add(x, x),))

    @R.function
    def nodes(x: Vector):
        for _ in range({_NODES}):
            x = R.call_py_func("same", (x,), Vector)
        return x
"""

_LOAD = f"""
import time
start = time.perf_counter()
import numpy, ortolan.script
imported = time.perf_counter()
ortolan.script.from_source({_MODULE!r})().main(numpy.ones(4, "float32"))
print(imported - start, time.perf_counter() - imported)
"""


def _definition(case: Case, head: list[str]) -> str:
    lines = [*head, *textwrap.dedent(case.body).strip().splitlines()]
    return "\n    ".join(lines)


def _prim_func(case: Case) -> str:
    head = [
        "@T.prim_func\ndef kernel(ha: T.handle, hb: T.handle, hout: T.handle):",
        'T.func_attr({"tirx.noalias": True})',
        "m = T.int64()",
        "n = T.int64()",
    ]
    for name, shape in zip(("a", "b", "out"), case.shapes):
        head.append(f'{name} = T.match_buffer(h{name}, ({shape}), "float32")')
    return _definition(case, head)


def _ortolan(case: Case) -> tuple[Callable[..., Any], Callable[[Any], Any]]:
    return from_source(_prim_func(case)), np.asarray


def _numba(case: Case) -> tuple[Callable[..., Any], Callable[[Any], Any]]:
    import numba

    words = types.ModuleType("T")
    vars(words).update(float32=np.float32, max=max, exp=math.exp, tanh=math.tanh)
    names: dict[str, Any] = {"T": words}
    exec(_definition(case, ["def kernel(a, b, out):", "m, n = a.shape"]), names)
    return numba.njit(fastmath=True, error_model="numpy")(names["kernel"]), np.asarray


def _tvm(case: Case) -> tuple[Callable[..., Any], Callable[[Any], Any]]:
    import tvm
    from tvm.script import tirx

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "fast-math": True})
    function = tvm.script.from_source(_prim_func(case), extra_vars={"T": tirx})
    return tvm.compile(function, target)["kernel"], tvm.runtime.from_dlpack


def _aligned(values: Any) -> Any:
    """TVM needs 64 bytes."""
    memory = np.empty(values.size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    array = memory[start : start + values.size].reshape(values.shape)
    array[...] = values
    return array


def _race(calls: dict[str, Call], seconds: float) -> dict[str, float]:
    """Microseconds per call."""

    def turn(call: Call, count: int) -> float:
        start = time.thread_time()
        for _ in range(count):
            call()
        return (time.thread_time() - start) / count

    counts = {
        name: math.ceil(_TURN_SECONDS / min(turn(c, 1), turn(c, 1))) for name, c in calls.items()
    }
    turns: dict[str, list[float]] = {name: [] for name in calls}
    end = time.monotonic() + seconds
    while time.monotonic() < end or not all(turns.values()):
        for name, call in calls.items():
            turns[name].append(turn(call, counts[name]))
    return {name: statistics.median(times) * 1e6 for name, times in turns.items()}


def _operands(case: Case, shape: tuple[int, int], generator: Any) -> tuple[Any, Any, Any]:
    a, b = (_aligned(generator.standard_normal(shape, np.float32)) for _ in range(2))
    return a, b, case.expected(a.astype(np.float64), b.astype(np.float64))


def _checked_calls(kernels: dict[str, Any], a: Any, b: Any, expected: Any) -> dict[str, Call]:
    out = _aligned(expected)
    calls: dict[str, Call] = {}
    for name, (kernel, wrap) in kernels.items():
        calls[name] = functools.partial(kernel, wrap(a), wrap(b), wrap(out))
        out.fill(0)
        calls[name]()
        np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-3, err_msg=name)
    return calls


def time_kernels(seconds: float) -> None:
    peers = {k: v for k, v in {"numba": _numba, "tvm": _tvm}.items() if importlib.util.find_spec(k)}
    compilers = {"ortolan": _ortolan, **peers}
    print(f"| Kernel | Shape | {' | '.join(f'{name} µs' for name in compilers)} | Speed-up |")
    print("|---|---|" + "--:|" * (len(compilers) + 1))
    generator = np.random.default_rng(0)
    for case in CASES:
        kernels = {name: build(case) for name, build in compilers.items()}
        for shape in SIZES:
            operands = [_operands(case, shape, generator) for _ in range(_PLACEMENTS)]
            races = [
                _race(_checked_calls(kernels, *each), seconds / _PLACEMENTS) for each in operands
            ]
            times = {name: statistics.geometric_mean(r[name] for r in races) for name in kernels}
            best = min((times[name] for name in peers), default=math.nan)
            cells = " | ".join(f"{value:.2f}" for value in times.values())
            print(
                f"| {case.name} | {shape[0]}x{shape[1]} | {cells} | {best / times['ortolan']:.2f} |"
            )


def time_calls(seconds: float) -> None:
    import torch

    module = from_source(_MODULE)()
    print("\n| Call, on 8 floats | NumPy µs | PyTorch µs |\n|---|--:|--:|")
    calls = {
        "kernel, in place": lambda x, y: module.root(x, y),
        "kernel, by call_tir": lambda x, y: module.call_tir(
            module.root, [x], out_sinfo=R.Tensor(("n",), "float32")
        ),
        "graph of Add and a kernel": lambda x, y: module.main(x),
        f"Python node (a graph of {_NODES}, over {_NODES})": lambda x, y: module.nodes(x),
    }
    kinds = {"numpy": lambda: np.ones(8, np.float32), "torch": lambda: torch.ones(8)}
    for name, call in calls.items():
        times = _race(
            {k: functools.partial(call, make(), make()) for k, make in kinds.items()}, seconds
        )
        share = _NODES if name.startswith("Python") else 1
        print(f"| {name} | {' | '.join(f'{value / share:.2f}' for value in times.values())} |")

    runs = [subprocess.check_output([sys.executable, "-c", _LOAD]).split() for _ in range(5)]
    imported, loaded = (statistics.median(map(float, column)) * 1e3 for column in zip(*runs))
    print(f"\nA new process defines a cached module and runs its graph in {loaded:.0f} ms, after")
    print(f"{imported:.0f} ms of importing NumPy, ONNX and Ortolan.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    budget = parser.parse_args().seconds
    time_kernels(budget)
    time_calls(budget)
