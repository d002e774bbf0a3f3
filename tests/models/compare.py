"""Measures how far one runtime's outputs are from another's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def _as_array(output: Any) -> Any:
    """Turns a ZipMap's list of dictionaries into a table of keys and values."""
    if isinstance(output, list) and output and isinstance(output[0], dict):
        return np.array([[row[key] for key in sorted(row)] for row in output])
    return np.asarray(output)


def output_error(actual: Any, expected: Any) -> float:
    """Returns the largest difference as a share of the largest expected value.

    It is infinite if the shapes or types differ, if a label differs, or if there is a NaN.
    """
    if isinstance(expected, list) and [set(row) for row in actual] != [
        set(row) for row in expected
    ]:
        return math.inf
    actual, expected = _as_array(actual), _as_array(expected)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return math.inf
    if np.array_equal(actual, expected):
        return 0.0
    if expected.dtype.kind != "f" or not expected.any():
        return math.inf
    error = float(np.abs(actual.astype(np.float64) - expected).max()) / float(
        np.abs(expected).max()
    )
    return math.inf if math.isnan(error) else error


def largest_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    return max(output_error(*pair) for pair in zip(actual, expected, strict=True))
