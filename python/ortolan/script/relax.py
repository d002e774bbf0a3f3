"""The words of the graph language. Import this module as `R`.

Any other attribute is an operator, under Relax's name (`R.matmul`, `R.nn.relu`) or ONNX's
(`R.TopK`, `R.top_k`).
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ortolan.script._graph.builder import Value, active_builder
from ortolan.script._graph.calls import bind_new_sizes, call_dps_packed, call_py_func, call_tir
from ortolan.script._graph.function import GraphFunction
from ortolan.script._graph.interpreter import check_value
from ortolan.script._graph.operators import find_operator
from ortolan.script._source import Source
from ortolan.script._spec import TensorSpec

__all__ = [
    "Prim",
    "Tensor",
    "Tuple",
    "call_dps_packed",
    "call_py_func",
    "call_tir",
    "dataflow",
    "func_attr",
    "function",
    "match_cast",
    "nn",
    "output",
    "shape",
]

nn = sys.modules[__name__]

# Equal specs are one object, which `call_tir` recognises cheaply.
_shared_spec = functools.lru_cache(maxsize=1024)(TensorSpec)


def Tensor(shape: Any = None, dtype: Any = None, ndim: int = -1) -> TensorSpec:
    """A tensor's type. Each size is an integer, a name, or arithmetic such as "2 * n"."""
    try:
        return _shared_spec(shape, dtype, ndim)
    except TypeError:  # A list is not hashable.
        return TensorSpec(shape, dtype, ndim)


def Prim(dtype: Any) -> TensorSpec:
    """The type of a scalar."""
    return TensorSpec((), dtype)


def Tuple(*fields: Any) -> tuple[Any, ...]:
    """The type of several results."""
    return tuple(fields[0] if len(fields) == 1 and isinstance(fields[0], list) else fields)


def function(
    definition: Callable[..., Any] | None = None, *, pure: bool = True, private: bool = False
) -> Any:
    """Makes a graph of a function."""
    return function if definition is None else GraphFunction(Source(definition))


def shape(sizes: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sizes)


def match_cast(value: Value, spec: TensorSpec) -> Value:
    """Declares a shape that inference cannot find, and names its sizes."""
    builder = active_builder()
    check_value("the value", spec, value, builder.sizes)
    if value.dims is not None or spec.shape is None:
        return value
    return builder.with_shape(value, bind_new_sizes(builder, spec) or ())


def dataflow() -> contextlib.AbstractContextManager[None]:
    """Has no effect: every graph is dataflow."""
    return contextlib.nullcontext()


def output(*values: Value) -> None:
    """Has no effect: every value outlives its `dataflow` block."""


def func_attr(attributes: dict[str, Any]) -> None:
    """Has no effect."""


def __getattr__(name: str) -> Callable[..., Any]:
    operator = None if name.startswith("_") else find_operator(name)
    if operator is None:
        raise AttributeError(f"R.{name} is not supported: it is not an ONNX operator")
    return operator
