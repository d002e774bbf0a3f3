"""The objects that `T.something` names. The parser gives them their meaning."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from ortolan.script._kernel.tree import STORED_TYPES
from ortolan.script._spec import TensorSpec

# Functions from floats to a float, by their number of operands.
MATHS = dict.fromkeys(
    """exp exp2 exp10 expm1 log log2 log10 log1p sqrt rsqrt tanh sigmoid erf sin cos tan asin acos
    atan sinh cosh asinh acosh atanh floor ceil trunc round nearbyint fabs""".split(),  # noqa: SIM905
    1,
) | dict.fromkeys(["atan2", "hypot", "copysign", "fmod"], 2)

WORDS = """handle match_buffer alloc_buffer func_attr block_attr reads writes evaluate block init
    where grid serial parallel vectorized unroll min max abs pow isnan isinf isfinite floordiv
    floormod truncdiv truncmod ceildiv if_then_else Select And Or Not cast Cast min_value max_value
    infinity shift_left shift_right bitwise_and bitwise_or bitwise_xor bitwise_not""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Word:
    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"T.{self.name} has a meaning only inside a @T.prim_func")


@dataclass(frozen=True)
class ScalarType:
    """Annotates a parameter, casts a value, and without one declares a symbolic size."""

    NAMES = STORED_TYPES

    name: str

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.name)

    def __call__(self, value: Any = None) -> Any:
        if value is None:
            raise TypeError(
                f"declare a size as `n = T.{self.name}()` inside a kernel or a graph; "
                'in a signature, write it as "n"'
            )
        return self.dtype.type(value)


class _BufferFactory:
    """`T.Buffer(shape, dtype)`, or with square brackets."""

    def __call__(self, shape: Any, dtype: Any = "float32") -> TensorSpec:
        return TensorSpec(shape, dtype)

    def __getitem__(self, key: tuple[Any, Any]) -> TensorSpec:
        return self(*key)


Buffer = _BufferFactory()

axis = SimpleNamespace(
    spatial=Word("axis.spatial"),
    S=Word("axis.spatial"),
    reduce=Word("axis.reduce"),
    R=Word("axis.reduce"),
    remap=Word("axis.remap"),
)
