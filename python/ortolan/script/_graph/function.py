"""A graph function: its ONNX model, its session, and its calls from Python and other graphs."""

import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ortolan._interop import Array
from ortolan.options import SessionOptions
from ortolan.python_operators import PYTHON_DOMAIN, PythonOperator
from ortolan.script._graph import operators  # noqa: F401  Gives values their arithmetic.
from ortolan.script._graph.builder import Builder, Value, active_builder, is_building, tensor_type
from ortolan.script._graph.calls import Functions, bind_new_sizes, current_run
from ortolan.script._graph.interpreter import Interpreter, check_value, flatten, map_leaves
from ortolan.script._kernel.prim_func import Library
from ortolan.script._kinds import converter_for, to_array
from ortolan.script._source import Source
from ortolan.script._spec import TensorSpec, bind_sizes, has_type, substitute
from ortolan.session import InferenceSession


class GraphFunction:
    """Callable on an instance of its module, and from other graphs."""

    def __init__(self, source: Source, siblings: Mapping[str, Any] | None = None) -> None:
        """`siblings` are the names that its module adds to its scope."""
        self.source = source
        self.__name__ = source.tree.name
        self.__doc__ = source.function.__doc__
        self._siblings = {} if siblings is None else siblings
        self._specs: dict[str, TensorSpec] = {}
        for parameter in source.parameters():
            with source.blame(parameter):
                spec = self._specs[parameter.arg] = source.annotation(parameter.arg)
                if not isinstance(spec, TensorSpec) or spec.dtype is None:
                    raise TypeError(f'annotate "{parameter.arg}" as R.Tensor(shape, dtype)')
        self._dtypes = [np.dtype(spec.dtype) for spec in self._specs.values()]
        self._checked: list[Any] | None = None

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}: {spec}" for name, spec in self._specs.items())
        return f"<graph {self.__name__}({parameters})>"

    def __get__(self, module: Any, owner: type | None = None) -> Any:
        return self if module is None else types.MethodType(self._run, module)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Adds its nodes to the graph that is being built."""
        if not is_building():
            raise TypeError(f"call graph {self.__name__} on an instance of an @I.ir_module class")
        builder = active_builder()
        if self in builder.callers:
            raise TypeError(f"graph {self.__name__} cannot call itself")
        sizes: dict[str, Any] = {}
        values = {}
        for (name, spec), argument in zip(self._specs.items(), self._in_order(args, kwargs)):
            values[name] = builder.as_value(argument, spec.dtype)
            check_value(name, spec, values[name], sizes)
        outer, builder.sizes = builder.sizes, sizes
        try:
            return self._interpret(builder, values)
        finally:
            builder.sizes = outer

    def _in_order(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        rest = list(self._specs)[len(args) :]
        if len(args) > len(self._specs) or set(kwargs) != set(rest):
            raise TypeError(f"{self!r} takes {len(self._specs)} arguments, each once")
        return [*args, *(kwargs[name] for name in rest)]

    def _interpret(self, builder: Builder, arguments: Mapping[str, Value]) -> Any:
        builder.callers.append(self)
        result = Interpreter(builder, self.source, self._siblings).run(arguments)
        builder.callers.pop()
        return result

    def lower(self, library: Library) -> None:
        """Makes `model`. Adds each kernel that it calls to `library`."""
        builder = Builder(library)
        with builder.activate(), self.source.blame(self.source.tree):
            for spec in self._specs.values():
                plain = [dim for dim in spec.shape or () if str(dim).isidentifier()]
                bind_new_sizes(builder, TensorSpec(plain))
            # Each input is registered before any expression in their shapes is looked at.
            for _ in range(2):
                builder.inputs = [
                    builder.value(
                        name, tensor_type(spec.dtype, bind_new_sizes(builder, spec)), True
                    )
                    for name, spec in self._specs.items()
                ]
            public_sizes = {size: name for name, size in builder.sizes.items()}
            result = self._interpret(builder, dict(zip(self._specs, builder.inputs)))
            results = flatten(result)
            if not results:
                raise TypeError("a graph must return a result")
        is_single = isinstance(result, Value)
        results += builder.unused_effects(results)

        def declare(name: str, value: Value) -> onnx.ValueInfoProto:
            if value.dtype is None:
                return helper.make_value_info(name, value.type)
            dims = value.dims and [substitute(dim, public_sizes) for dim in value.dims]
            return helper.make_value_info(name, tensor_type(value.dtype, dims))

        stem = "output"
        while any(name.startswith(stem) for name in self._specs):
            stem = f"_{stem}"
        names = [stem if is_single and i == 0 else f"{stem}_{i}" for i in range(len(results))]
        copies = [helper.make_node("Identity", [v.name], [name]) for v, name in zip(results, names)]
        graph = helper.make_graph(
            [*builder.nodes, *copies],
            self.__name__,
            [declare(value.name, value) for value in builder.inputs],
            [declare(name, value) for name, value in zip(names, results)],
            list(builder.constants.values()),
        )
        opsets = [helper.make_opsetid(*opset) for opset in builder.opsets.items()]
        version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        self.model = helper.make_model(
            graph, opset_imports=opsets, ir_version=version, producer_name="ortolan"
        )
        self.python_calls = builder.python_calls
        self._library = library if library.domain in builder.opsets else None
        positions = iter(range(len(results)))
        self._structure = map_leaves(lambda _: next(positions), result)

    @functools.cached_property
    def _session(self) -> InferenceSession:
        options = SessionOptions()
        if self._library is not None:
            options.register_custom_ops_library(str(self._library.load()))
        calls = self.python_calls

        def create(attributes: dict[str, Any], *_: Any) -> tuple[Callable[..., Any], Any]:
            call = calls[attributes["call"]]
            return call.run, call.dtypes

        options._python_operators.append(PythonOperator(PYTHON_DOMAIN, "Call", create))
        return InferenceSession(self.model.SerializeToString(), options)

    def _check(self, arrays: Sequence[Array]) -> None:
        prefix = f'graph "{self.__name__}"'
        for (name, spec), array in zip(self._specs.items(), arrays):
            if not has_type(array, spec):
                raise TypeError(f'{prefix}: "{name}" must be {spec}, but is {array.dtype}')
        try:
            bind_sizes(zip(self._specs, self._specs.values(), (a.shape for a in arrays)), {})
        except ValueError as error:
            raise ValueError(f"{prefix}: {error}") from None

    def _run(self, module: Functions, /, *args: Any, **kwargs: Any) -> Any:
        given = self._in_order(args, kwargs) if kwargs or len(args) != len(self._dtypes) else args
        try:
            arrays = list(map(to_array, given, self._dtypes))
        except (TypeError, ValueError, OverflowError, BufferError) as error:
            raise TypeError(f"an argument does not suit {self!r}: {error}") from None
        signature = [(array.shape, array.dtype) for array in arrays]
        if signature != self._checked:
            self._check(arrays)
            self._checked = signature
        convert = converter_for(given)
        token = current_run.set((module, arrays, convert))
        try:
            outputs = self._session.run(None, dict(zip(self._specs, arrays)))
        finally:
            current_run.reset(token)
        if convert is not None:
            outputs = [convert(x) if isinstance(x, np.ndarray) else x for x in outputs]
        if self._structure == 0:
            return outputs[0]
        return map_leaves(outputs.__getitem__, self._structure)
