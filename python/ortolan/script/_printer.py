"""A module as Python source that stands alone."""

import ast
import inspect
import math
import sys
import textwrap
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

from ortolan._interop import as_array
from ortolan.script._source import ScriptError, Source
from ortolan.script._spec import TensorSpec

_HEADER = "from ortolan.script import BasePyModule, ir as I, relax as R, tir as T"
_IN_HEADER = {
    "BasePyModule": "ortolan.script.module",
    "I": "ortolan.script.ir",
    "R": "ortolan.script.relax",
    "T": "ortolan.script.tir",
}


class _NoSource(Exception):
    pass


class _Script:
    def __init__(self, class_name: str) -> None:
        self.imports = {_HEADER: None}
        self.definitions: list[str] = []
        self._seen = {class_name}

    def function(self, member: Any) -> str:
        """The definition of a function. Adds whatever it refers to."""
        source = getattr(member, "source", None) or Source(member)
        for name, value in source.scope.items():
            self._define(name, value)
        return ast.unparse(source.tree)

    def _define(self, name: str, value: Any) -> None:
        if name in self._seen:
            return
        self._seen.add(name)
        if name in _IN_HEADER and _IN_HEADER[name] in (
            getattr(value, k, None) for k in ("__name__", "__module__")
        ):
            return
        if isinstance(value, types.ModuleType):
            self.imports[f"import {_aliased(value.__name__, name)}"] = None
        elif home := _importable_from(value):
            self.imports[f"from {home} import {_aliased(value.__name__, name)}"] = None
        else:
            self.definitions.append(self.binding(name, value))

    def binding(self, name: str, value: Any) -> str:
        """A statement that gives `name` this value, or a comment if there can be none."""
        try:
            if isinstance(value, property):
                accessors = filter(None, (value.fget, value.fset, value.fdel))
                return "\n\n".join(self.function(accessor) for accessor in accessors)
            value = value.__func__ if isinstance(value, staticmethod | classmethod) else value
            if inspect.isfunction(value) or isinstance(getattr(value, "source", None), Source):
                definition = self.function(value)
            elif hasattr(value, "_assemble") and hasattr(value, "__name__"):
                definition = value.script().rstrip()
            else:
                return f"{name} = {self._literal(value)}"
            return (
                definition if name == value.__name__ else f"{definition}\n{name} = {value.__name__}"
            )
        except (_NoSource, ScriptError):
            return f"# {name} is a {type(value).__name__} that has no source: define it here."

    def _literal(self, value: Any) -> str:
        if isinstance(value, TensorSpec):
            return f"R.Tensor({value.shape!r}, {value.dtype!r})"
        if isinstance(value, np.generic) or hasattr(value, "__dlpack__"):
            self.imports["import numpy"] = None
            array = as_array(value)
            text = f"numpy.array({self._literal(array.ravel().tolist())}, {array.dtype.name!r})"
            text += f".reshape({array.shape})" + "[()]" * isinstance(value, np.generic)
            if type(value).__module__.startswith("torch"):
                self.imports["import torch"] = None
                return f"torch.from_numpy({text})"
            return text
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
            return repr(value)
        if type(value) in (list, tuple):
            items = ", ".join(map(self._literal, value))
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if type(value) is dict:
            pairs = (f"{self._literal(key)}: {self._literal(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        raise _NoSource


def _aliased(original: str, name: str) -> str:
    return name if name == original else f"{original} as {name}"


def _importable_from(value: Any) -> str | None:
    """The library that defines a class or a function. A script's own are copied instead."""
    home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not isinstance(name, str) or not isinstance(home, str) or home == "__main__":
        return None
    return home if getattr(sys.modules.get(home), name, None) is value else None


def module_script(name: str, doc: str | None, members: Mapping[str, Any]) -> str:
    script = _Script(name)
    body = [repr(doc)] if doc else []
    for key, member in members.items():
        if not key.startswith("__") or inspect.isfunction(member):
            body.append(script.binding(key, member))
    if all(text.startswith("#") for text in body):
        body.append("pass")
    definition = f"@I.ir_module\nclass {name}(BasePyModule):\n" + textwrap.indent(
        "\n\n".join(body), "    "
    )
    return "\n\n\n".join(["\n".join(script.imports), *script.definitions, definition]) + "\n"


def highlight(code: str, style: str | None) -> str:
    import pygments
    from pygments import formatters, lexers

    formatter = (
        formatters.Terminal256Formatter(style=style) if style else formatters.TerminalFormatter()
    )
    return pygments.highlight(code, lexers.PythonLexer(), formatter)
