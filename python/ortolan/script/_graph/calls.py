"""Kernels and Python functions as nodes of a graph."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
from onnx import helper

from ortolan._interop import Array
from ortolan.python_operators import PYTHON_DOMAIN
from ortolan.script._graph.builder import Builder, Value, active_builder, tensor_type
from ortolan.script._kernel.prim_func import PrimFunc
from ortolan.script._kinds import Converter, to_array
from ortolan.script._spec import (
    Dim,
    Size,
    TensorSpec,
    as_specs,
    bind_sizes,
    concrete_shape,
    has_type,
    size_names,
    substitute,
)


class Functions(Protocol):
    def _python_function(self, name: str) -> tuple[Callable[..., Any], bool, Converter | None]:
        """The function, whether it takes the module first, and the tensors that it insists on."""


# The graph that this thread is running: its module, its inputs and its caller's kind of tensor.
# So a session holds no module, and all of a class's instances share it.
current_run: ContextVar[tuple[Functions, Sequence[Array], Converter | None]] = ContextVar("run")


def _as_arguments(args: Any) -> list[Any]:
    return list(args) if isinstance(args, list | tuple) else [args]


def _unwrap(results: list[Value]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _kernel_named(builder: Builder, name: Any) -> PrimFunc | None:
    return next((k for k, known in builder.library.names.items() if known == name), None)


def call_tir(func: Any, args: Any, out_sinfo: Any = None, tir_vars: Sequence[Any] = ()) -> Any:
    """Runs a kernel, whose last buffers are the results. `tir_vars` are further arguments."""
    builder = active_builder()
    kernel = func if isinstance(func, PrimFunc) else _kernel_named(builder, func)
    if kernel is None:
        known = ", ".join(builder.library.names.values()) or "none"
        raise ValueError(f"TIR function {func!r} not found; the kernels are: {known}")
    operands = [*_as_arguments(args), *tir_vars]
    specs = None if out_sinfo is None else as_specs(out_sinfo)
    inputs, outputs = kernel.split(len(operands), None if specs is None else len(specs))
    parameters = kernel.tree.parameters
    if kernel.written != outputs:
        written = ", ".join(parameters[i].name for i in kernel.written) or "nothing"
        raise TypeError(
            "in a graph, a kernel writes each of its outputs and none of its inputs, but "
            f"{kernel!r} writes {written}"
        )

    given = dict(zip(inputs, operands))
    values = {i: builder.as_value(given[i], kernel.specs[i].dtype) for i in inputs}
    for i, value in values.items():
        if value.dtype != kernel.specs[i].dtype:
            raise TypeError(
                f'"{parameters[i].name}" must be {kernel.specs[i]}, but is {value.dtype}'
            )
    sizes: dict[str, Any] = {}
    for size, (i, axis) in kernel.tree.sizes.items():
        if axis < 0 and isinstance(given[i], int | Size):
            sizes[size.name] = builder.resolve(getattr(given[i], "text", given[i]))
    wanted = dict(zip(outputs, specs or [None] * len(outputs)))
    kernel.infer({i: v.dims for i, v in values.items()}, wanted, sizes, builder.visible_sizes())

    node_inputs = list(values.values())
    for size, (i, _) in kernel.tree.sizes.items():
        if i in outputs:
            if sizes.get(size.name) is None:
                raise ValueError(f'out_sinfo must give size "{size.name}", which no input has')
            node_inputs.append(builder.size_value(sizes[size.name]))
    name = builder.library.add(kernel, kernel.__name__)
    node = builder.node(builder.library.domain, name, node_inputs, len(outputs))
    results = []
    for output, i in zip(node.output, outputs):
        dims = [substitute(dim, sizes) for dim in kernel.specs[i].shape or ()]
        type = tensor_type(kernel.specs[i].dtype, dims)
        results.append(builder.value(output, type, any(value.varies for value in node_inputs)))
    return _unwrap(results)


def call_py_func(func_name: Any, args: Any, out_sinfo: Any) -> Any:
    """Calls the module's Python function of this name, which returns the results."""
    name = getattr(func_name, "__name__", func_name)
    return PythonCall(active_builder(), name, args, out_sinfo, fills_outputs=False).results


def call_dps_packed(func: Any, args: Any, out_sinfo: Any) -> Any:
    """Calls a kernel or a Python function with the arguments, and then outputs for it to fill."""
    builder = active_builder()
    if isinstance(func, PrimFunc) or _kernel_named(builder, func):
        return call_tir(func, args, out_sinfo)
    name = getattr(func, "__name__", func)
    return PythonCall(builder, name, args, out_sinfo, fills_outputs=True).results


def bind_new_sizes(builder: Builder, spec: TensorSpec) -> list[Dim] | None:
    """Resolves the shape of a result. A name that is not yet known takes its size from it."""
    for dim in spec.shape or ():
        if isinstance(dim, str) and dim.isidentifier() and dim not in builder.visible_sizes():
            builder.sizes[dim] = builder.new_size(dim)
    return None if spec.shape is None else [dim and builder.resolve(dim) for dim in spec.shape]


class PythonCall:
    """Adds a node that calls Python, and runs it."""

    def __init__(
        self, builder: Builder, name: str, args: Any, out_sinfo: Any, fills_outputs: bool
    ) -> None:
        if not isinstance(name, str):
            raise TypeError("a graph names a Python function by a string")
        self.name = name
        self._fills_outputs = fills_outputs
        arguments = [builder.as_value(a) if isinstance(a, Size) else a for a in _as_arguments(args)]
        self._count = len(arguments)
        self._declared = as_specs(out_sinfo)
        if any(spec.dtype is None for spec in self._declared):
            raise TypeError("out_sinfo needs an element type")
        self.dtypes = [np.dtype(spec.dtype) for spec in self._declared]
        known = set(builder.places)
        self._specs = [TensorSpec(bind_new_sizes(builder, s), s.dtype) for s in self._declared]

        # The operand and the axis of each size that the results should have.
        self._sizes: dict[str, tuple[int, int]] = {}
        dims = [dim for spec in self._specs for dim in spec.shape or ()]
        for size in (name for dim in dims for name in size_names(dim)):
            if size in known:
                self._sizes[size] = self._find_size(builder, size, arguments)
            elif fills_outputs:
                raise ValueError("the shape of each output must be known before the call")

        # The graph's own inputs are taken from its caller, so that they need no copy.
        self._template: list[Any] = [None if isinstance(a, Value) else a for a in arguments]
        tensors = [(i, a) for i, a in enumerate(arguments) if isinstance(a, Value)]
        positions = {value.name: i for i, value in enumerate(builder.inputs)}
        self._from_caller = [(i, positions[a.name]) for i, a in tensors if a.name in positions]
        self._from_node = [i for i, a in tensors if a.name not in positions]
        self._tensors = [(i, a.varies) for i, a in tensors if i < self._count]
        self._places = list(self._sizes.values())
        # For the sizes of the last run: their values, those by name, and a sole result's shape.
        self._expected: tuple[Any, dict[str, Any], Any] = (None, {}, None)

        node = builder.node(
            PYTHON_DOMAIN, "Call", [arguments[i] for i in self._from_node], len(self._specs)
        )
        node.name = f"{name}.{len(builder.python_calls)}"
        node.attribute.append(helper.make_attribute("call", len(builder.python_calls)))
        builder.python_calls.append(self)
        types = [tensor_type(spec.dtype, spec.shape) for spec in self._specs]
        results = [builder.value(*output, varies=True) for output in zip(node.output, types)]
        builder.effects.append(results[0])
        self.results = _unwrap(results)

    @staticmethod
    def _find_size(builder: Builder, size: str, operands: list[Any]) -> tuple[int, int]:
        for position, operand in enumerate(operands):
            if isinstance(operand, Value) and operand.dims and size in operand.dims:
                return position, operand.dims.index(size)
        value, axis = builder.places[size]
        operands.append(value)
        return len(operands) - 1, axis

    def run(self, *arrays: Array) -> list[Array]:
        module, inputs, convert = current_run.get()
        function, takes_module, insists = module._python_function(self.name)
        operands = self._template.copy()
        for position, array in zip(self._from_node, arrays):
            operands[position] = array
        for position, index in self._from_caller:
            operands[position] = inputs[index].view()

        key = []
        for position, axis in self._places:
            key.append(operands[position].shape[axis])
        last_key, sizes, shape = self._expected
        if key != last_key:
            sizes = dict(zip(self._sizes, key))
            dims = self._specs[0].shape if len(self._specs) == 1 else None
            shape = dims and tuple(substitute(dim, sizes) for dim in dims)
            self._expected = key, sizes, shape

        convert = insists or convert
        for position, varies in self._tensors:
            operand = operands[position]
            if convert is None:
                operand.setflags(False)
            else:
                # Other kinds of tensor cannot be made read-only, and constants must not change.
                is_safe = varies and operand.flags.writeable
                operands[position] = convert(operand if is_safe else operand.copy())
        operands[self._count :] = ()
        if takes_module:
            operands.insert(0, module)

        if self._fills_outputs:
            outputs = [np.zeros(concrete_shape(spec, sizes), spec.dtype) for spec in self._specs]
            function(*operands, *(outputs if convert is None else map(convert, outputs)))
            return outputs
        result = function(*operands)
        if shape is not None and hasattr(result, "__dlpack__"):
            array = to_array(result, self.dtypes[0])
            if array.shape == shape and array.dtype is self.dtypes[0]:
                return [array]
        return self._check(result, sizes)

    def _check(self, result: Any, sizes: dict[str, Any]) -> list[Array]:
        prefix = f"Python function '{self.name}'"
        is_many = isinstance(result, tuple) or (isinstance(result, list) and len(self._specs) > 1)
        results = list(result) if is_many else [result]
        if len(results) != len(self._specs) or any(item is None for item in results):
            found = f"{len(results)} values" if is_many else type(result).__name__
            raise TypeError(f"{prefix} returned {found}, but out_sinfo is {list(self._declared)}")
        arrays = [to_array(item, dtype) for item, dtype in zip(results, self.dtypes)]
        sizes = dict(sizes)
        for array, spec, declared in zip(arrays, self._specs, self._declared):
            try:
                bind_sizes([("", spec, array.shape)], sizes)
            except ValueError:
                shape = tuple(substitute(dim, sizes) for dim in spec.shape or ())
                raise ValueError(
                    f"{prefix} returned the shape {array.shape}, but out_sinfo is {declared}, "
                    f"which is {shape} here"
                ) from None
            if not has_type(array, spec):
                raise TypeError(f"{prefix} returned {array.dtype}, but out_sinfo is {declared}")
        return arrays
