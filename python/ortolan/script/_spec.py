"""Tensor types whose shapes may be symbolic."""

import ast
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import ml_dtypes  # noqa: F401  Teaches NumPy the name "bfloat16".
import numpy as np

from ortolan._interop import Array

# A fixed size, or arithmetic on named sizes such as "n" or "2 * n + 1", or unknown.
Dim = int | str | None
Value = TypeVar("Value")

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%"}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(f"{text!r} is not a size") from None


def fold_size(
    size: int | str,
    leaf: Callable[[Any], Value],
    combine: Callable[[str, Value, Value], Value],
) -> Value:
    """Evaluates a size. `leaf` gets each name and integer."""

    def visit(node: ast.expr) -> Value:
        match node:
            case ast.Name(id=name):
                return leaf(name)
            case ast.Constant(value=int(number)):
                return leaf(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return combine("-", leaf(0), visit(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
                return combine(_SYMBOLS[type(op)], visit(left), visit(right))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[left, right]):
                return combine(name, visit(left), visit(right))
        raise ValueError(f"{size!r} is not a size")

    return leaf(size) if isinstance(size, int) else visit(_parse(size))


def combine_sizes(symbol: str, left: int | str, right: int | str) -> int | str:
    if isinstance(left, int) and isinstance(right, int):
        return _ARITHMETIC[symbol](left, right)
    if symbol.isalpha():
        return f"{symbol}({left}, {right})"
    return ast.unparse(_parse(f"({left}) {symbol} ({right})"))


def size_names(size: Dim) -> list[str]:
    if not isinstance(size, str):
        return []
    return fold_size(size, lambda x: [x] if isinstance(x, str) else [], lambda _, a, b: a + b)


def substitute(size: Dim, sizes: dict[str, Any]) -> Dim:
    """Replaces names by their values. None if a name has none."""
    if size is None or any(sizes.get(name) is None for name in size_names(size)):
        return None
    result: int | str = fold_size(size, lambda x: sizes.get(x, x), combine_sizes)
    return result


class Size:
    """A size inside a graph that is known only when the graph runs."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        raise TypeError(f"size {self.text} is not known until the graph runs")

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Size) and other.text == self.text) or bool(self)

    def __hash__(self) -> int:
        return hash(self.text)


def _size_operator(symbol: str, reflected: bool) -> Callable[[Size, Any], Any]:
    def apply(self: Size, other: Any) -> Any:
        if not isinstance(other, Size | int):
            return NotImplemented
        operands = [self.text, other.text if isinstance(other, Size) else other]
        return Size(str(combine_sizes(symbol, *operands[:: -1 if reflected else 1])))

    return apply


for _name, _symbol in {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%"}.items():
    setattr(Size, f"__{_name}__", _size_operator(_symbol, reflected=False))
    setattr(Size, f"__r{_name}__", _size_operator(_symbol, reflected=True))


def as_dim(value: Any) -> Dim:
    if isinstance(value, Size):
        return value.text
    if isinstance(value, str):
        names = size_names(value)
        return ast.unparse(_parse(value)) if names else substitute(value, {})
    return None if value is None or operator.index(value) < 0 else operator.index(value)


def dtype_name(dtype: Any) -> str:
    """NumPy's name for an element type of NumPy, of PyTorch or of `tir`."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
        dtype = {"string": "object", "float": "float32", "int": "int32"}.get(dtype, dtype)
    return str(np.dtype(dtype).name)


class TensorSpec:
    """An element type and a shape, either of which may be None for any. Immutable."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Any = None, dtype: Any = None, ndim: int = -1) -> None:
        if isinstance(shape, str) and dtype is None and shape in np.sctypeDict:
            shape, dtype = None, shape
        if shape is None and ndim >= 0:
            shape = (None,) * ndim
        if isinstance(shape, int | str | Size):
            shape = (shape,)
        self.shape: tuple[Dim, ...] | None = None if shape is None else tuple(map(as_dim, shape))
        self.dtype: str | None = None if dtype is None else dtype_name(dtype)

    def __repr__(self) -> str:
        shape = "of any shape" if self.shape is None else format_shape(self.shape)
        return f"{self.dtype or 'a tensor'} {shape}"


def has_type(array: Array, spec: TensorSpec) -> bool:
    """Any of NumPy's kinds of string will do for a tensor of strings."""
    return array.dtype.name == spec.dtype or (spec.dtype == "object" and array.dtype.kind in "SUT")


def format_shape(shape: Iterable[Dim]) -> str:
    dims = ["?" if dim is None else str(dim) for dim in shape]
    return f"({', '.join(dims)}{',' * (len(dims) == 1)})"


def as_specs(out_sinfo: Any) -> tuple[TensorSpec, ...]:
    specs = tuple(out_sinfo) if isinstance(out_sinfo, list | tuple) else (out_sinfo,)
    if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
        raise TypeError(f"out_sinfo must be an R.Tensor or a list of them, not {out_sinfo!r}")
    return specs


def bind_sizes(
    declared: Iterable[tuple[str, TensorSpec, Sequence[Dim] | None]], sizes: dict[str, Any]
) -> None:
    """Matches each (name, spec, shape), and adds the sizes that this reveals to `sizes`.

    A shape may itself be symbolic. Only a mismatch that is certain raises ValueError.
    """
    axes = []
    for name, spec, shape in declared:
        if spec.shape is None or shape is None:
            continue
        if len(shape) != len(spec.shape):
            raise ValueError(f'"{name}" must be {spec}, but has the shape {format_shape(shape)}')
        for axis, (dim, actual) in enumerate(zip(spec.shape, shape)):
            if isinstance(dim, str) and dim.isidentifier() and sizes.get(dim) is None:
                sizes[dim] = actual
            else:
                axes.append((name, spec, axis, dim, actual))
    for name, spec, axis, dim, actual in axes:
        expected = substitute(dim, sizes)
        if isinstance(expected, int) and isinstance(actual, int) and expected != actual:
            raise ValueError(
                f'"{name}" is {spec}, so axis {axis} of its shape must be {expected}, '
                f"but is {actual}"
            )


def concrete_shape(spec: TensorSpec, sizes: dict[str, Any]) -> tuple[int, ...]:
    """The shape to allocate for `spec`."""
    shape = tuple(substitute(dim, sizes) for dim in spec.shape or ())
    fixed = tuple(dim for dim in shape if isinstance(dim, int) and dim >= 0)
    if spec.shape is None or len(fixed) != len(shape):
        known = ", ".join(f"{name}={size}" for name, size in sizes.items()) or "none"
        raise ValueError(f"cannot infer the shape of {spec}; the known sizes are: {known}")
    return fixed
