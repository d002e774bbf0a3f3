"""The syntax tree of a decorated function, and errors that point into it."""

import ast
import builtins
import contextlib
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


class ScriptError(SyntaxError):
    """A kernel or a graph breaks a rule of its language. Has `filename` and `lineno`."""

    def __str__(self) -> str:
        return f"{self.filename}:{self.lineno}: {self.msg}"


def names_in(node: ast.AST, context: type[ast.expr_context] = ast.expr_context) -> list[str]:
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)]


def unsupported(node: ast.AST, place: str) -> TypeError:
    return TypeError(f"`{ast.unparse(node).splitlines()[0]}` is not supported in a {place}")


class Source:
    """A function's definition, and what its free names meant when this was made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = inspect.unwrap(function)
        code = self.function.__code__
        self.filename: str = code.co_filename
        location = (self.filename, code.co_firstlineno, None, None)
        if code.co_name == "<lambda>":
            raise ScriptError("expected a function made by `def`", location)
        # inspect.getsource would first search every module that is loaded.
        linecache.checkcache(self.filename)
        first = code.co_firstlineno
        lines = linecache.getlines(self.filename, self.function.__globals__)[first - 1 :]
        if not lines or not lines[0].lstrip().startswith(("@", "def ", "async ")):
            raise ScriptError(
                f"the source of {code.co_name} is not available: define it in a file or a "
                "notebook, or pass its text to ortolan.script.from_source",
                location,
            )
        lines = inspect.getblock(lines)
        # Dedenting would alter multi-line strings.
        indented = lines[0][0].isspace()
        tree = ast.parse("\n" * (first - 1 - indented) + "if 1:\n" * indented + "".join(lines))
        kinds = ast.FunctionDef | ast.AsyncFunctionDef
        self.tree = next(node for node in ast.walk(tree) if isinstance(node, kinds))
        self.local_names = {*code.co_varnames, *code.co_cellvars}
        self.scope = self._capture()

    def _capture(self) -> dict[str, Any]:
        visible = dict(self.function.__globals__)
        # A postponed annotation's names are in no closure, only in the defining frames.
        in_body = {name for statement in self.tree.body for name in names_in(statement)}
        in_signature = set(names_in(self.tree)) - in_body | set(names_in(self.tree.args))
        for frame in reversed(list(self._enclosing_frames())):
            visible.update((k, v) for k, v in frame.f_locals.items() if k in in_signature)
        for name, cell in zip(self.function.__code__.co_freevars, self.function.__closure__ or ()):
            with contextlib.suppress(ValueError):
                visible[name] = cell.cell_contents
        used = in_signature | (in_body - self.local_names)
        return {name: visible[name] for name in sorted(used) if name in visible}

    def _enclosing_frames(self) -> Iterator[FrameType]:
        code = self.function.__code__
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if any(constant is code for constant in frame.f_code.co_consts):
                code = frame.f_code
                yield frame
            frame = frame.f_back

    def lookup(self, name: str) -> Any:
        if name in self.local_names:
            raise NameError(f'"{name}" is not assigned on every path that leads here')
        if name in self.scope:
            return self.scope[name]
        if hasattr(builtins, name):
            return getattr(builtins, name)
        raise NameError(f'name "{name}" is not defined')

    def parameters(self) -> list[ast.arg]:
        arguments = self.tree.args
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.defaults:
            raise self.error(self.tree, "parameters must be positional and have no defaults")
        return [*arguments.posonlyargs, *arguments.args]

    def annotation(self, name: str) -> Any:
        """The value of a parameter's annotation, or of "return". None if there is none."""
        value = self.function.__annotations__.get(name)
        return eval(value, dict(self.scope)) if isinstance(value, str) else value

    def error(self, node: ast.AST, message: str) -> ScriptError:
        line = getattr(node, "lineno", self.tree.lineno)
        text = linecache.getline(self.filename, line)
        return ScriptError(message, (self.filename, line, getattr(node, "col_offset", 0) + 1, text))

    @contextlib.contextmanager
    def blame(self, node: ast.AST) -> Iterator[None]:
        """Reports whatever goes wrong inside as an error at `node`."""
        try:
            yield
        except ScriptError:
            raise
        except Exception as error:
            raise self.error(node, str(error)) from None
