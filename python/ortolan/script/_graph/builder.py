"""Collects the nodes of an ONNX graph, and infers the type of each value as it is made.

Each dimension of a value is an integer, or arithmetic on names that are unique in the graph, such
as "n__0". The builder knows a value and an axis from which each such name can be read.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference
from onnx.defs import OpSchema

from ortolan._interop import as_array
from ortolan.script._kernel.prim_func import Library
from ortolan.script._spec import Dim, Size, TensorSpec, fold_size, size_names, substitute

ML_DOMAIN = "ai.onnx.ml"
# A graph imports a later opset only if it uses an operator that is newer.
_OPSETS = {"": 21, ML_DOMAIN: 5}

_active: ContextVar["Builder"] = ContextVar("builder")


def is_building() -> bool:
    return _active.get(None) is not None


def active_builder() -> "Builder":
    if not is_building():
        raise TypeError("graph operators have a meaning only inside an @R.function")
    return _active.get()


def element_number(dtype: str | None) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def tensor_type(dtype: str | None, dims: Sequence[Dim] | None) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(element_number(dtype), dims)


class Value:
    """A value in a graph. Its arithmetic comes from `operators`."""

    __iter__ = None
    # Makes NumPy leave `array + value` to this class.
    __array_ufunc__ = None

    def __init__(self, name: str, type: onnx.TypeProto, varies: bool) -> None:
        self.name = name
        self.type = type
        # Whether it can differ between runs.
        self.varies = varies
        tensor = type.tensor_type
        number = tensor.elem_type
        self.dtype = helper.tensor_dtype_to_np_dtype(number).name if number else None
        self.dims: tuple[int | str, ...] | None = None
        if tensor.HasField("shape"):
            self.dims = tuple(dim.dim_param or dim.dim_value for dim in tensor.shape.dim)

    @property
    def shape(self) -> tuple[int | Size, ...]:
        if self.dims is None:
            raise TypeError("the rank of this value is not known: give it one with R.match_cast")
        return tuple(Size(dim) if isinstance(dim, str) else dim for dim in self.dims)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __bool__(self) -> bool:
        raise TypeError("a tensor can be the test of an `if` statement, and of nothing else")


@functools.cache
def find_schema(op_type: str, domain: str = "") -> OpSchema | None:
    for version in range(_OPSETS[domain], onnx.defs.onnx_opset_version() + 1):
        if onnx.defs.has(op_type, version, domain):
            return onnx.defs.get_schema(op_type, version, domain)
    return None


def _attribute(schema: OpSchema, name: str, value: Any) -> onnx.AttributeProto:
    if name not in schema.attributes:
        known = ", ".join(schema.attributes) or "none"
        raise TypeError(f'{schema.name} has no attribute "{name}"; its attributes are: {known}')
    kind: Any = schema.attributes[name].type
    if kind.name in ("INTS", "FLOATS"):
        value = as_array(value, np.dtype(int if kind.name == "INTS" else float)).ravel().tolist()
    elif kind.name == "FLOAT":
        value = float(value)
    elif kind.name == "INT" and isinstance(value, str):
        value = element_number(TensorSpec(dtype=value).dtype)
    elif kind.name == "TENSOR" and not isinstance(value, onnx.TensorProto):
        value = numpy_helper.from_array(as_array(value))
    return helper.make_attribute(name, value, attr_type=kind.value)


class Builder:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.nodes: list[onnx.NodeProto] = []
        self.opsets = {"": _OPSETS[""]}
        self.constants: dict[str, onnx.TensorProto] = {}
        self.inputs: list[Value] = []
        self.python_calls: list[Any] = []
        # A result of each node that runs Python, which must run even if nothing reads it.
        self.effects: list[Value] = []
        self.places: dict[str, tuple[Value, int]] = {}
        # What the size names of the function being read stand for.
        self.sizes: dict[str, Any] = {}
        # The graph functions being read, outermost first.
        self.callers: list[object] = []
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    @contextlib.contextmanager
    def subgraph(self) -> Iterator[list[onnx.NodeProto]]:
        outer = self.nodes, self.effects, self.places, self.sizes
        self.nodes, self.effects = [], []
        self.places, self.sizes = dict(self.places), dict(self.sizes)
        yield self.nodes
        self.nodes, self.effects, self.places, self.sizes = outer

    def unused_effects(self, results: Sequence[Value]) -> list[Value]:
        """The effects that `results` are not sure to depend on."""
        needed = {value.name for value in results}
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input, node.output if node.op_type != "If" else ())
        return [value for value in self.effects if value.name not in needed]

    # Sizes.

    def new_size(self, hint: str = "size") -> str:
        return f"{hint}__{next(self._numbers)}"

    def visible_sizes(self) -> dict[str, Any]:
        return {name: name for name in self.places} | self.sizes

    def resolve(self, dim: Dim) -> int | str:
        resolved = substitute(dim, self.visible_sizes())
        if resolved is None:
            raise ValueError(f'no parameter or earlier result gives the size "{dim}" a value')
        return resolved

    def size_value(self, dim: int | str) -> Value:
        """The size as an int64 scalar."""

        def leaf(part: int | str) -> Value:
            if isinstance(part, int):
                return self.constant(part, "int64")
            value, axis = self.places[part]
            return self.emit("Gather", self.emit("Shape", value), axis)

        def combine(symbol: str, a: Value, b: Value) -> Value:
            if symbol == "//":
                return self.emit("Div", self.emit("Sub", a, self.emit("Mod", a, b)), b)
            return self.emit(
                {"+": "Add", "-": "Sub", "*": "Mul", "%": "Mod"}.get(symbol, symbol.title()), a, b
            )

        return fold_size(self.resolve(dim), leaf, combine)

    # Values.

    def value(self, name: str, type: onnx.TypeProto, varies: bool) -> Value:
        """Names each dimension that nothing is known about."""
        dims = type.tensor_type.shape.dim
        for dim in dims:
            names = size_names(dim.dim_param or None)
            is_new = len(names) == 1 and names[0] == dim.dim_param and "__" in dim.dim_param
            if not (
                dim.HasField("dim_value") or is_new or (names and self.places.keys() >= {*names})
            ):
                dim.dim_param = self.new_size()
        value = Value(name, type, varies)
        for axis, size in enumerate(value.dims or ()):
            if isinstance(size, str) and size.isidentifier():
                self.places.setdefault(size, (value, axis))
        return value

    def with_shape(self, value: Value, dims: Sequence[Dim]) -> Value:
        """The same value, with dimensions that inference cannot find."""
        return self.value(value.name, tensor_type(value.dtype, dims), value.varies)

    def constant(self, data: Any, dtype: str | None = None) -> Value:
        array = as_array(data, None if dtype is None else np.dtype(dtype))
        if dtype is None and isinstance(data, float | list | tuple) and array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant.{next(self._numbers)}"
        tensor = self.constants[name] = numpy_helper.from_array(array, name)
        return Value(name, helper.make_tensor_type_proto(tensor.data_type, array.shape), False)

    def as_value(self, operand: Any, dtype: str | None = None) -> Value:
        """`dtype` is the type of Python's numbers and of sizes. Tensors keep their own."""
        if isinstance(operand, Value):
            return operand
        if isinstance(operand, Size):
            value = self.size_value(operand.text)
        elif isinstance(operand, list | tuple) and any(
            isinstance(x, Size | Value) for x in operand
        ):
            parts = [self.emit("Reshape", self.as_value(x, "int64"), [1]) for x in operand]
            value = self.emit("Concat", *parts, axis=0)
        else:
            return self.constant(operand, dtype)
        return value if dtype in (None, value.dtype) else self.emit("Cast", value, to=dtype)

    # Nodes.

    def node(
        self, domain: str, op_type: str, inputs: Sequence[Value | None], outputs: int
    ) -> onnx.NodeProto:
        name = f"{op_type}.{next(self._numbers)}"
        input_names = ["" if value is None else value.name for value in inputs]
        output_names = [f"{name}:{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op_type, input_names, output_names, name, domain=domain))
        self.opsets.setdefault(domain, _OPSETS.get(domain, 1))
        return self.nodes[-1]

    def emit(self, op_type: str, /, *operands: Any, **attributes: Any) -> Value:
        schema = find_schema(op_type)
        assert schema is not None
        return self.apply(schema, operands, attributes, outputs=1)[0]

    def apply(
        self, schema: OpSchema, operands: Sequence[Any], attributes: Mapping[str, Any], outputs: int
    ) -> list[Value]:
        formals = [schema.inputs[min(i, len(schema.inputs) - 1)] for i in range(len(operands))]
        bound = {
            formal.type_str: TensorSpec(dtype=operand.dtype).dtype
            for formal, operand in zip(formals, operands)
            if hasattr(operand, "dtype")
        }
        inputs = [
            None
            if operand is None
            else self.as_value(
                operand, bound.get(formal.type_str) or _literal_type(formal, operand)
            )
            for formal, operand in zip(formals, operands)
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        node = self.node(schema.domain, schema.name, inputs, outputs)
        node.attribute.extend(
            _attribute(schema, k, v) for k, v in attributes.items() if v is not None
        )
        self.opsets[schema.domain] = max(self.opsets[schema.domain], schema.since_version)

        given = [value for value in inputs if value is not None]
        types = {value.name: value.type for value in given}
        # Inference reads only shapes, axes and the like, and would copy weights.
        data = {
            n: self.constants[n]
            for n in types
            if n in self.constants and np.prod(self.constants[n].dims) <= 64
        }
        opsets = [helper.make_opsetid(*opset) for opset in self.opsets.items()]
        try:
            inferred = shape_inference.infer_node_outputs(
                schema, node, types, data, opset_imports=opsets
            )
        except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            described = ", ".join(str(TensorSpec(v.dims, v.dtype)) for v in given)
            raise TypeError(f"{schema.name} of {described}: {error}") from None
        results = []
        for i, name in enumerate(node.output):
            type = inferred.get(name)
            if type is None or type.WhichOneof("value") is None:
                type = tensor_type(bound[schema.outputs[i].type_str], None)
            results.append(self.value(name, type, any(value.varies for value in given)))
        return results


def _literal_type(formal: OpSchema.FormalParameter, operand: Any) -> str | None:
    """The type for Python numbers that no other operand decides."""
    if len(formal.types) == 1 and (only := next(iter(formal.types))).startswith("tensor("):
        return TensorSpec(dtype=only.removeprefix("tensor(")[:-1]).dtype
    is_float = "tensor(float)" in formal.types and "tensor(int64)" not in formal.types
    return "float32" if is_float and not isinstance(operand, str) else None
