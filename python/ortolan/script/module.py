"""The base of every hybrid module."""

import functools
import inspect
import os
import shutil
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ortolan._interop import as_array
from ortolan.devices import OrtDevice, cpu
from ortolan.script import _printer
from ortolan.script._graph.function import GraphFunction
from ortolan.script._kernel.prim_func import Library, PrimFunc
from ortolan.script._kinds import Converter, converter_for, is_torch_function, to_torch
from ortolan.script._spec import TensorSpec, as_specs, bind_sizes, concrete_shape

PYFUNC_MARK = "_is_ortolan_pyfunc"


def _takes_self(function: Callable[..., Any]) -> bool:
    try:
        return next(iter(inspect.signature(function).parameters), None) == "self"
    except (TypeError, ValueError):  # Built-in functions may have no signature.
        return False


def _as_arguments(args: Any) -> Sequence[Any]:
    return args if isinstance(args, (list, tuple)) else (args,)


def _not_found(kind: str, name: Any, known: Any) -> ValueError:
    return ValueError(
        f"{kind} {name!r} not found; the known names are: {', '.join(known) or 'none'}"
    )


class BasePyModule:
    """Python functions, kernels and graphs that call each other. Decorate a subclass with
    `@I.ir_module`. Its kernels are compiled when it is first instantiated.
    """

    pyfuncs: dict[str, Callable[..., Any]] = {}
    """The raw Python functions, by name. Each instance has a copy of its class's."""

    _members: ClassVar[dict[str, Any]] = {}
    _kernels: ClassVar[dict[str, PrimFunc]] = {}
    _graphs: ClassVar[dict[str, GraphFunction]] = {}
    _library: ClassVar[Library] = Library("")
    # For each Python function that has been looked up, what `_python_function` returns.
    _lookups: dict[str, tuple[Callable[..., Any], bool, Converter | None]]
    device: OrtDevice

    @classmethod
    def _assemble(cls) -> None:
        cls._members = {}
        for base in reversed(cls.__mro__):
            if base not in BasePyModule.__mro__:
                cls._members |= {k: v for k, v in vars(base).items() if k not in _BOOKKEEPING}
        cls.pyfuncs, cls._kernels, cls._graphs = {}, {}, {}
        cls._library = Library(f"ortolan.kernels.{cls.__name__}")
        siblings: dict[str, Any] = {}
        for name, member in cls._members.items():
            function = getattr(member, "__func__", member)
            if isinstance(function, PrimFunc):
                cls._kernels[name] = function
                cls._library.add(function, name)
            elif isinstance(function, GraphFunction):
                cls._graphs[name] = GraphFunction(function.source, siblings)
                setattr(cls, name, cls._graphs[name])
            elif getattr(function, PYFUNC_MARK, False) is True:
                cls.pyfuncs[name] = function
                setattr(cls, name, function if _takes_self(function) else staticmethod(function))
            else:
                continue
            if name in vars(BasePyModule):
                raise TypeError(f'"{name}" is a method of every module: rename that function')
        siblings |= cls._kernels | cls._graphs
        siblings |= {base.__name__: cls for base in cls.__mro__ if "_members" in vars(base)}
        for graph in cls._graphs.values():
            graph.lower(cls._library)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # `BasePyModule(Module, device)`, and the like for a subclass.
        other = args[0] if args else kwargs.get("ir_mod")
        if isinstance(other, type) and issubclass(other, BasePyModule) and other not in cls.__mro__:
            cls = _combine(cls, other)  # type: ignore[arg-type]
        if "_members" not in vars(cls):
            cls._assemble()
        self = super().__new__(cls)
        if cls._library.names:
            cls._library.load()
        self.pyfuncs = dict(cls.pyfuncs)
        self._lookups = {}
        self.device = cpu()
        return self

    def __init__(self, ir_mod: Any = None, device: Any = None, target: Any = None) -> None:
        """Takes nothing, a device, or a module class and a device. `target` has no effect."""
        if not isinstance(ir_mod, type):
            device = ir_mod if device is None else device
        elif not isinstance(self, ir_mod):
            raise TypeError(f"{ir_mod.__name__} is not an @I.ir_module class that this can run")
        if not (device is None or isinstance(device, OrtDevice) or str(device).startswith("cpu")):
            raise ValueError(f"modules run only on ortolan.cpu(), not on {device!r}")

    def call_tir(self, tir_func: PrimFunc | str, args: Any, out_sinfo: Any = None) -> Any:
        """Runs a kernel on `args` and returns its last buffers, in the kind of tensor of `args`.

        The names in `out_sinfo` are the kernel's symbolic sizes. It may be left out if the
        arguments decide the shapes of the results.
        """
        if not isinstance(tir_func, PrimFunc):
            if tir_func not in self._kernels:
                raise _not_found("TIR function", tir_func, self._kernels)
            tir_func = self._kernels[tir_func]
        return tir_func.call(args if isinstance(args, (list, tuple)) else (args,), out_sinfo)

    def call_dps_packed(self, func_name: str, args: Any, out_sinfo: Any) -> Any:
        """Calls a kernel or a Python function with `args` and then new outputs, and returns those.

        For a Python function, symbolic sizes come from its parameters' R.Tensor annotations.
        """
        if isinstance(func_name, PrimFunc) or func_name in self._kernels:
            return self.call_tir(func_name, args, out_sinfo)
        function, takes_self, insists = self._python_function(func_name)
        args = _as_arguments(args)
        sizes = _annotated_sizes(function, [self] * takes_self + [*args])
        outputs = [
            np.zeros(concrete_shape(s, sizes), s.dtype or "float32") for s in as_specs(out_sinfo)
        ]
        convert = converter_for(args)
        self.call_py_func(func_name, [*args, *map(insists or convert or as_array, outputs)])
        results = tuple(map(convert or as_array, outputs))
        return results[0] if len(results) == 1 else results

    def call_py_func(self, func_name: str, args: Any) -> Any:
        """Calls the Python function that has this name now."""
        function, takes_self, insists = self._python_function(func_name)
        args = _as_arguments(args)
        if insists is None or converter_for(args) is insists:
            return function(self, *args) if takes_self else function(*args)
        return _call_converted(function, [self] * takes_self, args, insists)

    def add_python_function(
        self, name: str, func: Callable[..., Any], *, torch: bool | None = None
    ) -> None:
        """Adds or replaces a function of this instance. A first parameter `self` gets the module.

        It receives the caller's kind of tensor, or always PyTorch's if `torch` is true. That is
        the default for PyTorch's own functions and for a `torch.nn.Module`.
        """
        if not callable(func):
            raise TypeError(f"expected a function, not {type(func).__name__}")
        if name in (*self._kernels, *self._graphs, *vars(BasePyModule), "device"):
            raise ValueError(f"{name!r} is a kernel, a graph or a part of every module")
        self.pyfuncs[name] = func
        takes_self = _takes_self(func)
        wants_torch = is_torch_function(func) if torch is None else torch
        self._lookups[name] = (func, takes_self, to_torch if wants_torch else None)
        setattr(self, name, types.MethodType(func, self) if takes_self else func)

    def _python_function(self, name: str) -> tuple[Callable[..., Any], bool, Converter | None]:
        function = self.pyfuncs.get(name)
        if function is None:
            raise _not_found("Python function", name, self.pyfuncs)
        found = self._lookups.get(name)
        if found is None or found[0] is not function:
            insists = to_torch if is_torch_function(function) else None
            found = self._lookups[name] = (function, _takes_self(function), insists)
        return found

    def get_function(self, name: str) -> Callable[..., Any] | None:
        """The kernel, graph or Python function, ready to call. None if there is none."""
        if name in self._kernels or name in self._graphs:
            return getattr(self, name)  # type: ignore[no-any-return]
        if name not in self.pyfuncs:
            return None
        function, takes_self, _ = self._python_function(name)
        return types.MethodType(function, self) if takes_self else function

    def list_functions(self) -> dict[str, list[str]]:
        """Names under "tir", "relax" and "python", and under "extern" those added later."""
        declared = type(self).pyfuncs
        return {
            "tir": list(self._kernels),
            "relax": list(self._graphs),
            "python": [name for name in self.pyfuncs if name in declared],
            "extern": [name for name in self.pyfuncs if name not in declared],
        }

    @classmethod
    def script(cls) -> str:
        """Python that defines this class, with the imports and the constants that it uses."""
        return _printer.module_script(cls.__name__, cls.__doc__, cls._members)

    @classmethod
    def show(cls, style: str | None = None) -> None:
        """Prints `script()` highlighted, for a terminal or in one of Pygments' styles."""
        print(_printer.highlight(cls.script(), style), end="")

    @classmethod
    def export(
        cls, folder: str | os.PathLike[str], graphs: Sequence[str] | None = None
    ) -> list[Path]:
        """Writes NAME.onnx for each graph, and libkernels.so if there are kernels.

        Returns the files. Raises ValueError, and writes nothing, if a graph calls Python; list the
        others in `graphs` to leave it out.
        """
        chosen = list(cls._graphs if graphs is None else graphs)
        for name in chosen:
            if name not in cls._graphs:
                raise _not_found("graph", name, cls._graphs)
        refusals = [
            f"graph {name!r} calls the Python function {call.name!r}"
            for name in chosen
            for call in cls._graphs[name].python_calls
        ]
        if refusals:
            raise ValueError(f"cannot export: {'; '.join(dict.fromkeys(refusals))}")
        library = cls._library.portable() if cls._library.names else None

        Path(folder).mkdir(parents=True, exist_ok=True)
        files = [Path(folder, f"{name}.onnx") for name in chosen]
        for name, file in zip(chosen, files):
            file.write_bytes(cls._graphs[name].model.SerializeToString())
        if library is not None:
            files.append(Path(folder, "libkernels.so"))
            # Writing over a library would crash a process that has it loaded.
            files[-1].unlink(missing_ok=True)
            shutil.copy(library, files[-1])
        return files


_BOOKKEEPING = {"pyfuncs", "_members", "_kernels", "_graphs", "_library", "__dict__", "__weakref__"}


@functools.cache
def _combine(base: type[Any], module: type[BasePyModule]) -> Any:
    """The class of `base(module, device)`."""

    if "_members" not in vars(module):
        module._assemble()

    def initialise(self: BasePyModule, ir_mod: Any, device: Any = None, target: Any = None) -> None:
        BasePyModule.__init__(self, ir_mod, device)
        takes_device = len(inspect.signature(module.__init__).parameters) > 1
        module.__init__(self, *[self.device] * takes_device)

    body = {"__init__": initialise, "__doc__": module.__doc__, "_members": module._members}
    adapted = type(module.__name__, (module,), body)
    return adapted if base is BasePyModule else type(base.__name__, (base, adapted), {})


def _annotated_sizes(function: Callable[..., Any], args: Sequence[Any]) -> dict[str, Any]:
    sizes: dict[str, Any] = {}
    if inspect.isfunction(function):
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        typed = [(p, a) for p, a in zip(parameters, args) if isinstance(p.annotation, TensorSpec)]
        bind_sizes(((p.name, p.annotation, as_array(a).shape) for p, a in typed), sizes)
    return sizes


def _call_converted(
    function: Callable[..., Any], first: list[Any], args: Sequence[Any], insists: Converter
) -> Any:
    """Calls a function on its own kind of tensor, and returns the caller's."""

    def converted(value: Any, convert: Converter | None) -> Any:
        if isinstance(value, tuple):
            return tuple(converted(item, convert) for item in value)
        return (convert or as_array)(as_array(value)) if hasattr(value, "__dlpack__") else value

    return converted(function(*first, *converted(tuple(args), insists)), converter_for(args))
