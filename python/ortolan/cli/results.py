"""Outputs as plain arrays, and how far two sets of them are apart."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortolan._interop import Array

Results = Mapping[str, Any]


def flatten(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """Splits sequences and maps into arrays, of NumPy's own types."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from flatten(f"{name}.{index}", item)
    elif isinstance(value, dict):
        keys = sorted(value)
        yield f"{name}.keys", np.array(keys)
        yield f"{name}.values", np.array([value[key] for key in keys])
    elif value is not None:
        from_ml_dtypes = value.dtype.type.__module__ == "ml_dtypes"
        yield (
            name,
            value.astype(
                str if value.dtype.hasobject else np.float32 if from_ml_dtypes else value.dtype,
                copy=False,
            ),
        )


def finite_or_none(number: float) -> float | None:
    """JSON has no infinity or NaN."""
    return float(number) if math.isfinite(number) else None


@dataclass(frozen=True)
class Difference:
    absolute: float = 0.0
    relative: float = 0.0
    """`absolute` over the largest finite magnitude that was expected."""
    mismatch: str = ""
    """A difference that no tolerance excuses."""

    def within(self, tolerance: float) -> bool:
        return not self.mismatch and self.relative <= tolerance

    def describe(self) -> dict[str, Any]:
        return {
            "absolute": finite_or_none(self.absolute),
            "relative": finite_or_none(self.relative),
            "mismatch": self.mismatch,
        }


def _array_difference(actual: Array, expected: Array) -> Difference:
    if actual.shape != expected.shape:
        return Difference(mismatch=f"shape {list(actual.shape)} against {list(expected.shape)}")
    if actual.dtype != expected.dtype and (actual.dtype.kind, expected.dtype.kind) != ("U", "U"):
        return Difference(mismatch=f"type {actual.dtype} against {expected.dtype}")
    if actual.dtype.kind not in "fc":
        count = np.count_nonzero(actual != expected)
        return Difference(mismatch=f"{count} of {actual.size} elements differ" if count else "")
    finite = np.isfinite(actual) & np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return Difference(mismatch="NaN or infinity in different places")
    wide = expected[finite].astype(np.result_type(expected, np.float64))
    absolute = float(np.abs(actual[finite] - wide).max(initial=0))
    scale = float(np.abs(wide).max(initial=0))
    return Difference(absolute, absolute / scale if scale else math.inf if absolute else 0.0)


def difference(actual: Any, expected: Any) -> Difference:
    """The worst difference between two values of any kind."""
    ours, theirs = dict(flatten("", actual)), dict(flatten("", expected))
    if ours.keys() != theirs.keys():
        return Difference(mismatch=f"{len(ours)} tensors against {len(theirs)}")
    parts = (_array_difference(ours[key], theirs[key]) for key in ours)
    return max(parts, key=lambda part: (bool(part.mismatch), part.relative), default=Difference())
