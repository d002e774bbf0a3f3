"""Between NumPy arrays and the tensors of other libraries."""

from typing import Any

import numpy as np
import numpy.typing as npt

from ortolan import _native

Array = npt.NDArray[Any]

# NumPy's DLPack support lacks these types, so they cross it as unsigned integers.
_DLPACK_UINT = 1
_DLPACK_TYPES = {
    4: "bfloat16",
    10: "float8e4m3fn",
    11: "float8e4m3fnuz",
    12: "float8e5m2",
    13: "float8e5m2fnuz",
    14: "float8e8m0",
}
_DLPACK_CODES = {name: code for code, name in _DLPACK_TYPES.items()}
DLPACK_CPU = (1, 0)


class _ForNumPy:
    """Passes a DLPack capsule to NumPy, under a type that NumPy knows."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.true_type: str | None = None

    def __dlpack__(self, **options: Any) -> Any:
        source = self._source
        capsule = source.__dlpack__(**options) if hasattr(source, "__dlpack__") else source
        self.true_type = _DLPACK_TYPES.get(_native.dlpack_code(capsule))
        if self.true_type:
            _native.set_dlpack_code(capsule, _DLPACK_UINT)
        return capsule


def from_dlpack(source: Any) -> Array:
    """Views the memory of a DLPack capsule, or of an object that exports one."""
    if hasattr(source, "resolve_neg"):
        # PyTorch refuses to export a tensor with a gradient, and drops the sign of a lazy negation.
        source = source.detach().resolve_conj().resolve_neg()
    exporter = _ForNumPy(source)
    array = np.from_dlpack(exporter)
    return array.view(_native.dtype_named(exporter.true_type)) if exporter.true_type else array


def to_dlpack(array: Array, **options: Any) -> object:
    """Exports the array's memory. `options` are those of `__dlpack__`."""
    code = _DLPACK_CODES.get(_native.element_type(array.dtype)[1])
    if code is None:
        return array.__dlpack__(**options)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**options)
    _native.set_dlpack_code(capsule, code)
    return capsule


def as_array(value: Any, dtype: np.dtype[Any] | None = None) -> Array:
    """Views a tensor of any library. Python's own lists and scalars are converted to `dtype`."""
    if isinstance(value, np.ndarray):
        return value
    if hasattr(value, "_ort_value_content"):
        return as_array(value._ort_value_content, dtype)
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value)
    if not isinstance(value, list | tuple | range | int | float | complex | str | bytes):
        if not hasattr(value, "__array__"):
            raise TypeError("it is not an array, a DLPack tensor, a list or a scalar")
        return np.asarray(value)
    array = np.asarray(value, dtype)
    if dtype is None:
        return array
    if dtype.kind in "iub" and not np.array_equal(array, np.asarray(value, object)):
        raise ValueError(f"{dtype} cannot hold its values")
    if dtype.kind == "O" and any(isinstance(item, list | tuple) for item in array.flat):
        raise ValueError("its rows differ in length")
    return array
