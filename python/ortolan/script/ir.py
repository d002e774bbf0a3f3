"""The decorators of a module. Import this module as `I`."""

import types
from collections.abc import Callable
from typing import Any, TypeVar

from ortolan.script.module import PYFUNC_MARK, BasePyModule

_Function = TypeVar("_Function", bound=Callable[..., Any])


def pyfunc(function: _Function) -> _Function:
    """Marks a method as a Python function that graphs and `call_py_func` can name."""
    setattr(getattr(function, "__func__", function), PYFUNC_MARK, True)
    return function


def ir_module(cls: type | None = None) -> Any:
    """Makes a module of a class. Raises ScriptError if one of its graphs is wrong."""
    if cls is None:
        return ir_module
    if not issubclass(cls, BasePyModule):
        identity = {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
        cls = types.new_class(
            cls.__name__, (cls, BasePyModule), {}, lambda body: body.update(identity)
        )
    assert issubclass(cls, BasePyModule)
    cls._assemble()
    return cls
