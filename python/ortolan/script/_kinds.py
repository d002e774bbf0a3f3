"""Hands NumPy arrays back as the kind of tensor that the caller uses, without copying."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ortolan._interop import Array, as_array, to_dlpack
from ortolan.value import OrtValue

Converter = Callable[[Array], Any]

_converters: dict[type, Converter | None] = {np.ndarray: None}


def to_torch(array: Array) -> Any:
    torch = sys.modules.get("torch") or importlib.import_module("torch")
    try:
        return torch.from_numpy(array)
    except TypeError:  # A type that NumPy itself lacks, or strings, which PyTorch lacks.
        return array if array.dtype.kind in "OSU" else torch.from_dlpack(to_dlpack(array))


def to_array(value: Any, dtype: np.dtype[Any]) -> Array:
    """`as_array`, but quicker for the ordinary tensors of PyTorch."""
    if type(value) is np.ndarray:
        return value
    if _converters.get(type(value)) is to_torch:
        try:
            array: Array = value.numpy()
            return array
        except (RuntimeError, TypeError):  # It has a gradient, or a type that NumPy lacks.
            pass
    return as_array(value, dtype)


def converter_for(values: Iterable[Any]) -> Converter | None:
    """The converter to the first kind among `values` that is not NumPy's."""
    for value in values:
        try:
            converter = _converters[type(value)]
        except KeyError:
            converter = _converters[type(value)] = _find_converter(value)
        if converter is not None:
            return converter
    return None


def _find_converter(value: Any) -> Converter | None:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return None
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return to_torch
    if isinstance(value, OrtValue):
        return OrtValue.ortvalue_from_numpy
    homes: list[Any] = [type(value), sys.modules.get(type(value).__module__.partition(".")[0])]
    if hasattr(value, "__array_namespace__"):
        homes.insert(0, value.__array_namespace__())
    return next((home.from_dlpack for home in homes if hasattr(home, "from_dlpack")), None)


def is_torch_function(function: Any) -> bool:
    """Whether it is PyTorch's own, or a torch.nn.Module, and so takes no arrays."""
    while isinstance(function, functools.partial):
        function = function.func
    owners = [function, getattr(function, "__objclass__", None), *type(function).__mro__]
    return any(str(getattr(o, "__module__", "")).partition(".")[0] == "torch" for o in owners)
