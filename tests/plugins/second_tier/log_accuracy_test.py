"""`ortolan.Log` at every float."""

import numpy as np
import onnxruntime

import ortolan
from tests.plugins.support import model, session

BLOCK = 1 << 14
INFINITY = 0x7F800000


def blocks(first, end):
    for start in range(first, end, BLOCK):
        yield np.arange(start, min(start + BLOCK, end), dtype=np.uint32).view(np.float32)


def log_session():
    proto = model("g (float[n] x) => (float[n] y) { y = ortolan.Log(x) }", ortolan=1)
    return session(onnxruntime, ortolan.plugin_path(), proto, threads=1)


def test_every_positive_float_is_within_two_ulp():
    log, worst = log_session(), 0.0
    for x in blocks(1, INFINITY):
        exact = np.log(x, dtype=np.float64)
        ulp = np.spacing(np.abs(exact).astype(np.float32))
        error = (np.abs(log.run(None, {"x": x})[0] - exact) / ulp).max()
        assert error <= 2, f"between {x[0]} and {x[-1]}"
        worst = max(worst, error)
    print(f"the largest error is {worst:.3f} ulp")


def test_every_negative_float_and_nan_gives_nan():
    log = log_session()
    for first, end in [(INFINITY + 1, 1 << 31), ((1 << 31) + 1, 1 << 32)]:
        for x in blocks(first, end):
            assert np.isnan(log.run(None, {"x": x})[0]).all(), f"between {x[0]} and {x[-1]}"
