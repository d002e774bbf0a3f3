"""The opt-in precision."""

import ml_dtypes
import numpy as np
import pytest

import ortolan
from tests.operators.network.nodes import assert_close, node, normal
from tests.tuned.graphs import graph


def rounded(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32)


def run(case, threads):
    options = ortolan.SessionOptions()
    options.intra_op_num_threads = threads
    return ortolan.InferenceSession(case.model, options, precision="bf16").run(None, case.feeds)[0]


# The inputs are bfloat16 already, so it does not matter whether the processor rounds them.
@pytest.mark.parametrize("m", [1, 2, 5, 13, 150])
@pytest.mark.parametrize(("k", "n"), [(2, 1), (38, 21), (1030, 300)])
def test_a_product_rounds_its_weights_and_nothing_more(m, k, n):
    a, b = rounded(normal(m, k)), normal(k, n, seed=1)
    for threads in (1, 3):
        assert_close(run(node("MatMul", a, b, constants=[1]), threads), a @ rounded(b))


@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (3, 2)])
def test_a_convolution_does_too(kernel, stride):
    x, w = rounded(normal(2, 18, 15, 11)), normal(35, 18, kernel, kernel)
    case, exact = (
        graph(f"c = Conv<strides = {[stride] * 2}>(x, w) y = Neg(c)", {"x": x}, {"w": each})
        for each in (w, rounded(w))
    )
    assert_close(run(case, 2), exact.from_ort()[0])


@pytest.mark.parametrize("k", [1, 33, 147, 1031])
def test_an_odd_depth_reads_nothing_beyond_its_row(k):
    a, b = rounded(normal(14, k)), rounded(normal(k, 70, seed=1))
    a[1::2, 0] = np.nan
    assert_close(run(node("MatMul", a, b, constants=[1]), 2), a @ b)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("length, size", [(30, 32), (77, 21), (151, 80)])
def test_attention_stays_within_a_few_roundings(length, size, causal):
    q, k, v = (rounded(normal(2, 3, length, size, seed=seed)) for seed in range(3))
    case = node("Attention", q, k, v, is_causal=causal, opset=23)
    # Only the probabilities can be rounded, each by at most 2^-8 of itself.
    assert np.abs(run(case, 3) - case.from_ort()[0]).max() <= 2**-8 * np.abs(v).max()
