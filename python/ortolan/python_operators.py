"""Python functions as the operators of a model."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ortolan import errors

PYTHON_DOMAIN = "ortolan.python"

# An element type for each input or output. None where it is omitted or not declared.
Types = Sequence[np.dtype[Any] | None]
OutputTypes = Sequence[npt.DTypeLike] | Callable[..., Sequence[npt.DTypeLike]] | None


@dataclass(frozen=True)
class PythonOperator:
    domain: str
    name: str
    create: Callable[[dict[str, Any], Types, Types], tuple[Callable[..., Any], Types]]
    """Called for each node with its attributes, its inputs' types and its outputs' declared types.
    Returns a function from the node's inputs to a list of its outputs, and their types."""


def create_node(
    function: Callable[..., Any],
    output_types: OutputTypes,
    attributes: dict[str, Any],
    inputs: Types,
    declared: Types,
) -> tuple[Callable[..., Any], Types]:
    """PythonOperator.create for `SessionOptions.register_python_operator`."""
    if output_types is None:
        first = next((dtype for dtype in inputs if dtype is not None), None)
        types = [first if dtype is None else dtype for dtype in declared]
    else:
        chosen = output_types(*inputs) if callable(output_types) else output_types
        types = [np.dtype(dtype) for dtype in chosen]
    if len(types) < len(declared) or any(dtype is None for dtype in types):
        raise errors.InvalidGraph(f"output_types must give the types of {len(declared)} outputs")
    bound = functools.partial(function, **attributes)
    count = len(types)

    def run(*arrays: Any) -> list[Any]:
        for array in arrays:
            if type(array) is np.ndarray:
                array.setflags(write=False)
        result = bound(*arrays)
        is_many = isinstance(result, tuple) or (count > 1 and isinstance(result, list))
        return list(result) if is_many else [result]

    return run, types
