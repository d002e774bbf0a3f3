"""Quantised test data, and comparison where a tie may round either way."""

from typing import Any

import numpy as np

from tests.operators.network.nodes import Case


def levels(*shape: int, dtype: Any = np.uint8, bits: int = 8, seed: int = 0) -> Any:
    """Random integers. Without VNNI, ONNX Runtime is exact only for int8 weights of 7 bits."""
    low = -(1 << bits - 1) if np.dtype(dtype).kind == "i" else 0
    return np.asarray(
        np.random.default_rng([seed, *shape]).integers(low, low + (1 << bits), shape)
    ).astype(dtype)


def scales(*shape: int, about: float = 0.02, seed: int = 0) -> Any:
    return np.asarray(
        about * np.random.default_rng([seed, *shape]).uniform(0.5, 1.5, shape), np.float32
    )


def assert_same_but_for_ties(actual: Any, expected: Any, share: float = 0.01) -> None:
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    difference = np.abs(actual.astype(np.int64) - expected)
    assert difference.max() <= 1
    assert np.count_nonzero(difference) <= 1 + share * difference.size


def expect_levels(case: Case, expected: Any, share: float = 0.01) -> None:
    assert len(np.unique(expected)) > 2
    for backend, threads in [("reference", 1), ("onednn", 1), ("onednn", 3)]:
        assert_same_but_for_ties(
            case.session(backend, threads).run(None, case.feeds)[0], expected, share
        )
