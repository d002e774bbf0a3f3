"""The benchmark's own native code."""

import ctypes
import functools
import importlib.util
import os
import time
from pathlib import Path


def package_folder(name: str) -> Path:
    """Finds a package without importing it."""
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(package_folder("ortolan").parents[1] / "tests/benchmark/libbenchmark.so")


def peak_flops() -> float:
    """Returns one core's best rate of float operations, under the cap that Ortolan has."""
    multiply_add = library().MultiplyAdd
    multiply_add.restype = ctypes.c_int64
    only_avx2 = os.environ.get("ORTOLAN_MAX_ISA") == "AVX2"

    def rate() -> float:
        start = time.perf_counter()
        operations: int = multiply_add(ctypes.c_int64(2_000_000), only_avx2)
        return operations / (time.perf_counter() - start)

    return max(rate() for _ in range(20))
