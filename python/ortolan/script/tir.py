"""The words of the kernel language. Import this module as `T`."""

from typing import Any

from ortolan.script._kernel.prim_func import PrimFunc, prim_func
from ortolan.script._kernel.words import MATHS, WORDS, Buffer, ScalarType, Word, axis

__all__ = ["Buffer", "PrimFunc", "axis", "prim_func"]

_NAMES: dict[str, Any] = {
    **{name: Word(name) for name in (*WORDS, *MATHS)},
    **{name: ScalarType(name) for name in ScalarType.NAMES},
}


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"T.{name} is not supported")
    return _NAMES[name]


def __dir__() -> list[str]:
    return [*__all__, *_NAMES]
