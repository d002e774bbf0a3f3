"""Pools and reductions that keep the channels first."""

import numpy as np
import pytest

from tests.operators.network.nodes import node, normal
from tests.tuned.graphs import graph, matches_reference, steps


@pytest.mark.parametrize("seed", range(60))
def test_a_lone_pool_needs_no_transposes(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + (seed % 4 > 0)
    kernel = rng.integers(1, 6, rank)
    attributes = {
        "kernel_shape": kernel.tolist(),
        "strides": rng.integers(1, (4, 3))[-rank:].tolist(),
        "pads": rng.integers(0, np.tile(kernel, 2)).tolist(),
        "ceil_mode": seed % 2,
    }
    x = normal(2, 7, *rng.integers(5, (30, 150))[-rank:], scale=30)
    holed = np.where(x > 80, np.nan, np.where(x < 0, -np.inf, x))
    for case in [
        node("AveragePool", x, count_include_pad=seed % 3 % 2, **attributes),
        *(
            node("MaxPool", data, **attributes)
            for data in (x, holed, x.astype(np.int8), x.astype(np.int8).view(np.uint8))
        ),
    ]:
        assert len(steps(case)) == 1
        assert case.is_tuned()
        matches_reference(case)


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool"])
def test_a_pool_of_padding_alone(op_type):
    matches_reference(node(op_type, normal(1, 2, 0, 3), kernel_shape=[2, 2], pads=[1] * 4))


@pytest.mark.parametrize("axis", range(3))
def test_hardmax_marks_the_first_maximum(axis):
    case = node("Hardmax", normal(5, 70, 131).round(), axis=axis)
    assert case.is_tuned()
    case.matches_ort()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 2], [1, 2]])
def test_a_mean_of_dequantised_bytes(dtype, axes):
    x = np.random.default_rng(0).integers(256, size=(3, 300, 77)).astype(dtype)
    body = "r = DequantizeLinear(x, scale, zero) y = ReduceMean(r, axes)"
    case = graph(body, {"x": x}, {"scale": 0.1, "zero": dtype(9), "axes": axes})
    assert steps(case) == ["ReduceMean"]
    case.matches_ort()


@pytest.mark.parametrize("axis", [0, 1])
def test_dequantised_sums(axis):
    x = normal(19, 19, scale=1e8).astype(np.int32)
    case = node("DequantizeLinear", x, normal(19), axis=axis)
    assert case.is_tuned()
    case.matches_ort()
