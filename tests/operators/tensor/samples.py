"""Seeded arrays and shapes."""

from typing import Any

import numpy as np

# One type for each element size.
WIDTHS = [np.uint8, np.int16, np.float32, np.int64, np.complex128]


def sample(rng: np.random.Generator, shape: Any, dtype: Any = np.float32, span: int = 100) -> Any:
    """Whole numbers, so that sums are exact and ties are common."""
    values = np.asarray(rng.integers(-span, span + 1, shape))
    if dtype is np.bool_:
        return np.asarray(values > 0)
    return values.astype(str).astype(object) if dtype is object else values.astype(dtype)


def random_shape(rng: np.random.Generator, least_rank: int = 1, limit: int = 150_000) -> list[int]:
    """Sizes fall on both sides of vector widths, and of the work that threads share."""
    sizes = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 64, 70, 257, 600, 9001]
    while True:
        shape = [int(size) for size in rng.choice(sizes, rng.integers(least_rank, 6))]
        if np.prod(shape, dtype=float) <= limit:
            return shape


def broadcastable(rng: np.random.Generator, shape: list[int]) -> list[int]:
    kept = shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.4 else shape
    return [size if rng.random() < 0.7 else 1 for size in kept]


def pick(rng: np.random.Generator, options: Any) -> Any:
    return options[rng.integers(len(options))]
