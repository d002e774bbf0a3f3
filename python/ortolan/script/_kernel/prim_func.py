"""A kernel as Python calls it, and the library that holds several."""

import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ortolan import _native
from ortolan._interop import Array, as_array
from ortolan.script._kernel import analysis, compiler, tree
from ortolan.script._kernel.cpp_library import library_source
from ortolan.script._kernel.parser import parse_kernel
from ortolan.script._kernel.signature import spec_of
from ortolan.script._kinds import converter_for
from ortolan.script._source import Source
from ortolan.script._spec import (
    Dim,
    TensorSpec,
    as_specs,
    bind_sizes,
    concrete_shape,
    size_names,
    substitute,
)

_MAX_PLANS = 256
_shape_of = operator.attrgetter("shape")

# For each output: its position, the function that makes it, its shape and its type.
_Plan = list[tuple[int, Callable[..., Array], tuple[int, ...], np.dtype[Any]]]


class PrimFunc(_native.Runnable):
    """A kernel. Call it with a value for each parameter; it writes its outputs in place."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.source = Source(function)
        self.tree = parse_kernel(self.source)
        self.__name__ = self.tree.name
        self.__doc__ = function.__doc__
        self.specs = [spec_of(buffer) for buffer in self.tree.parameters]
        written = tree.buffers_in(tree.targets(self.tree.body))
        self.written = [i for i, buffer in enumerate(self.tree.parameters) if buffer in written]
        self._has_scalar_sizes = any(axis < 0 for _, axis in self.tree.sizes.values())
        self._plans: dict[Any, _Plan] = {}
        self.run: Callable[..., None] = self._load_and_run

    def __repr__(self) -> str:
        parameters = (f"{p.name}: {spec}" for p, spec in zip(self.tree.parameters, self.specs))
        return f"<kernel {self.__name__}({', '.join(parameters)})>"

    def _load_and_run(self, *args: Any) -> None:
        library = Library("")
        library.add(self, self.__name__)
        library.load()
        self.run(*args)

    def _as_array(self, position: int, value: Any) -> Array:
        buffer = self.tree.parameters[position]
        try:
            if position in self.written and not hasattr(value, "__dlpack__"):
                raise TypeError(f"the kernel writes to it, and it is a {type(value).__name__}")
            if buffer in self.tree.scalars and hasattr(value, "item"):
                value = value.item()
            return as_array(value, np.dtype(buffer.dtype))
        except (TypeError, ValueError, OverflowError, BufferError) as error:
            raise TypeError(
                f'kernel "{self.__name__}": "{buffer.name}" must be {self.specs[position]}: {error}'
            ) from None

    def adapt_and_run(self, *args: Any) -> None:
        """What `run` falls back on when an argument is not a dense tensor or a plain number."""
        views = [self._as_array(position, value) for position, value in enumerate(args)]
        dense = [np.require(view, view.dtype.newbyteorder("="), ["C", "A"]) for view in views]
        self.run(*dense)
        for position in self.written:
            if dense[position] is not views[position]:
                np.copyto(views[position], dense[position])

    def split(self, arguments: int, outputs: int | None) -> tuple[list[int], list[int]]:
        """The positions of a call's arguments, and of its outputs, which are the last buffers."""
        parameters = self.tree.parameters
        buffers = [i for i, p in enumerate(parameters) if p not in self.tree.scalars]
        count = len(parameters) - arguments
        if not 0 < count <= len(buffers) or outputs not in (None, count):
            raise TypeError(
                f"{self!r} has {len(parameters)} parameters, but the call has {arguments} "
                f"arguments and {outputs or 'some'} outputs"
            )
        return [i for i in range(len(parameters)) if i not in buffers[-count:]], buffers[-count:]

    def infer(
        self,
        given: dict[int, Sequence[Dim] | None],
        wanted: dict[int, TensorSpec | None],
        sizes: dict[str, Any],
        outer_sizes: dict[str, Any],
    ) -> None:
        """Completes `sizes` from the shapes of the arguments and the types asked of the outputs.

        A name in `wanted` is one of `outer_sizes`, or else one of the kernel's own.
        """
        names = [buffer.name for buffer in self.tree.parameters]
        try:
            bind_sizes(((names[i], self.specs[i], shape) for i, shape in given.items()), sizes)
            visible = sizes | outer_sizes
            for i, spec in wanted.items():
                if spec is None:
                    continue
                if spec.dtype not in (None, self.specs[i].dtype):
                    raise TypeError(f'"{names[i]}" is {self.specs[i]}, but out_sinfo says {spec}')
                for name in (name for dim in spec.shape or () for name in size_names(dim)):
                    if name not in visible:
                        known = ", ".join(n for n in visible if "__" not in n) or "none"
                        raise ValueError(
                            f'cannot infer size "{name}" of out_sinfo; the known sizes are: {known}'
                        )
                shape = spec.shape and [substitute(dim, visible) for dim in spec.shape]
                bind_sizes([(names[i], self.specs[i], shape)], sizes)
        except (TypeError, ValueError) as error:
            raise type(error)(f'kernel "{self.__name__}": {error}') from None

    def _plan(self, args: Sequence[Any], out_sinfo: Any) -> _Plan:
        specs = None if out_sinfo is None else as_specs(out_sinfo)
        inputs, outputs = self.split(len(args), None if specs is None else len(specs))
        arrays = {i: self._as_array(i, value) for i, value in zip(inputs, args)}
        sizes: dict[str, Any] = {
            size.name: int(arrays[i]) for size, (i, axis) in self.tree.sizes.items() if axis < 0
        }
        wanted = dict(zip(outputs, specs or [None] * len(outputs)))
        self.infer({i: array.shape for i, array in arrays.items()}, wanted, sizes, {})
        plan: _Plan = []
        for i in outputs:
            buffer = self.tree.parameters[i]
            make = np.empty if analysis.is_overwritten(buffer, self.tree.body) else np.zeros
            plan.append((i, make, concrete_shape(self.specs[i], sizes), np.dtype(buffer.dtype)))
        return plan

    def _find_plan(self, args: Sequence[Any], out_sinfo: Any) -> _Plan:
        shapes = [() if isinstance(a, int | float) else getattr(a, "shape", None) for a in args]
        if self._has_scalar_sizes or not all(isinstance(shape, tuple) for shape in shapes):
            return self._plan(args, out_sinfo)
        plan = self._plans.get((out_sinfo, *shapes))
        if plan is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            plan = self._plans[out_sinfo, *shapes] = self._plan(args, out_sinfo)
        return plan

    def call(self, args: Sequence[Any], out_sinfo: Any) -> Any:
        """Makes the outputs, runs the kernel and returns them."""
        wanted = tuple(out_sinfo) if type(out_sinfo) is list else out_sinfo
        try:
            plan = self._plans[wanted, *map(_shape_of, args)]
        except (AttributeError, KeyError, TypeError):
            plan = self._find_plan(args, wanted)
        convert = converter_for(args)
        values, results = [*args], []
        for position, make, shape, dtype in plan:
            output = make(shape, dtype)
            values.insert(position, output)
            results.append(output if convert is None else convert(output))
        self.run(*values)
        return results[0] if len(results) == 1 else tuple(results)


def prim_func(function: Callable[..., Any] | None = None, *, private: bool = False) -> Any:
    """Makes a kernel of a function. Raises ScriptError if it is not in the kernel language."""
    return PrimFunc if function is None else PrimFunc(function)


class Library:
    """Kernels that are compiled together, each an operator of one ONNX domain."""

    def __init__(self, domain: str) -> None:
        self.domain = domain
        self.names: dict[PrimFunc, str] = {}
        self._path: Path | None = None

    def add(self, kernel: PrimFunc, name: str) -> str:
        """Returns the operator's name, which is `name` if that is free."""
        while kernel not in self.names and name in self.names.values():
            name += "_"
        return self.names.setdefault(kernel, name)

    def source(self) -> str:
        return library_source(self.domain, {name: k.tree for k, name in self.names.items()})

    def load(self) -> Path:
        """Compiles it for this processor, unless it is cached, and makes its kernels callable."""
        if self._path is None or not self._path.exists():
            variant = list(compiler.VARIANTS)[_native.best_instruction_set()]
            path = compiler.cached_library(self.source(), [variant])
            fallbacks = [kernel.adapt_and_run for kernel in self.names]
            for kernel, run in zip(self.names, _native.load_kernels(bytes(path), fallbacks)):
                kernel.run = run
            self._path = path
        return self._path

    def portable(self) -> Path:
        """Compiles it for every x86-64 processor."""
        return compiler.cached_library(self.source(), list(compiler.VARIANTS))
