"""Hybrid modules: Python functions, compiled kernels and ONNX graphs in one class.

from ortolan.script import BasePyModule, ir as I, relax as R, tir as T
"""

import hashlib
import linecache
from typing import Any

from ortolan.script import ir, relax, tir
from ortolan.script._kernel.compiler import CompileError
from ortolan.script._source import ScriptError
from ortolan.script.module import BasePyModule

__all__ = ["BasePyModule", "CompileError", "ScriptError", "from_source", "ir", "relax", "tir"]


def from_source(source: str, extra_vars: dict[str, Any] | None = None) -> Any:
    """Runs Python text, such as a module's `script()`, and returns the last module or kernel
    that it defines. `I`, `R`, `T`, `BasePyModule` and `extra_vars` are in scope.
    """
    filename = f"<script {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    given = {"BasePyModule": BasePyModule, "I": ir, "R": relax, "T": tir, **(extra_vars or {})}
    names = {"__name__": filename, **given}
    exec(compile(source, filename, "exec", dont_inherit=True), names)
    for name, value in reversed(names.items()):
        is_module = isinstance(value, type) and issubclass(value, BasePyModule)
        if (is_module or isinstance(value, tir.PrimFunc)) and value is not given.get(name):
            return value
    raise ValueError("the source defines no module and no kernel")
