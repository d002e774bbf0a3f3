"""Relax's spellings of operators, in terms of ONNX's, and every ONNX operator by its own name."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import onnx
from onnx.defs import OpSchema

from ortolan.script._graph.builder import ML_DOMAIN, Value, active_builder, find_schema
from ortolan.script._spec import Dim, Size, as_dim, dtype_name

Operator = Callable[..., Any]

_SYNONYMS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "negative": "Neg",
    "maximum": "Max",
    "minimum": "Min",
    "greater_equal": "GreaterOrEqual",
    "less_equal": "LessOrEqual",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_xor": "Xor",
    "logical_not": "Not",
    "matmul": "MatMul",
    "shape_of": "Shape",
}
_REDUCTIONS = ("sum", "mean", "max", "min", "prod")
_END = 2**63 - 1
_spellings: dict[str, Operator] = {}


def _relax(function: Operator) -> Operator:
    _spellings[function.__name__.lstrip("_")] = function
    return function


def find_operator(name: str) -> Operator | None:
    """Relax's spelling comes first: `sum` reduces, and `Sum` is ONNX's variadic addition."""
    if name in _spellings:
        return _spellings[name]
    guess = _SYNONYMS.get(name) or "".join(part[:1].upper() + part[1:] for part in name.split("_"))
    schema = find_schema(guess) or _schemas().get(guess.lower())
    return None if schema is None else functools.partial(_apply, schema)


@functools.cache
def _schemas() -> dict[str, OpSchema | None]:
    schemas = onnx.defs.get_all_schemas()
    return {
        s.name.lower(): find_schema(s.name, s.domain)
        for s in schemas
        if s.domain in ("", ML_DOMAIN)
    }


def _apply(schema: OpSchema, /, *args: Any, outputs: int | None = None, **kwargs: Any) -> Any:
    """Keywords are attributes or named inputs. `outputs` counts optional and variadic ones."""
    operands = list(args)
    for position, formal in enumerate(schema.inputs):
        if formal.name in kwargs and position >= len(operands):
            operands += [None] * (position - len(operands)) + [kwargs.pop(formal.name)]
    count = outputs or kwargs.get("num_outputs") or max(schema.min_output, 1)
    results = active_builder().apply(schema, operands, kwargs, count)
    return results[0] if count == 1 else tuple(results)


def _emit(op_type: str, /, *operands: Any, **attributes: Any) -> Value:
    return active_builder().emit(op_type, *operands, **attributes)


def _as_list(items: Any) -> Any:
    return [items] if isinstance(items, int | str | Size) else items


def _shaped(shape: Any, make: Callable[[Any], Value], keeps_dims: bool = True) -> Value:
    """Calls `make` with a shape whose sizes may be symbolic, and records it in the result."""
    if isinstance(shape, Value):
        return make(shape)
    builder = active_builder()
    sizes = [Size(size) if isinstance(size, str) else size for size in _as_list(shape)]
    result = make(builder.as_value(sizes, "int64"))
    if not keeps_dims or all(isinstance(size, int) for size in sizes) and result.dims is not None:
        return result
    dims: list[Dim] = [None if isinstance(size, Value) else as_dim(size) for size in sizes]
    return builder.with_shape(result, [dim and builder.resolve(dim) for dim in dims])


@_relax
def const(value: Any, dtype: Any = None) -> Value:
    builder = active_builder()
    result = builder.constant(value, dtype and dtype_name(dtype))
    return result if dtype is None else astype(result, dtype)


@_relax
def astype(x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype_name(dtype) else _emit("Cast", x, to=dtype_name(dtype))


@_relax
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Value:
    fill = active_builder().as_value(fill_value, dtype and dtype_name(dtype))
    return _shaped(shape, lambda sizes: _emit("Expand", astype(fill, dtype or fill.dtype), sizes))


for _name, _fill in (("zeros", 0), ("ones", 1)):
    _spellings[_name] = lambda shape, dtype="float32", fill=_fill: full(shape, fill, dtype)
    _spellings[f"{_name}_like"] = lambda x, dtype=None, fill=_fill: full(
        x.shape, fill, dtype or x.dtype
    )


@_relax
def arange(start: Any, end: Any = None, step: Any = 1, dtype: Any = None) -> Value:
    bounds = (0, start, step) if end is None else (start, end, step)
    kind = dtype or ("float32" if any(isinstance(bound, float) for bound in bounds) else "int64")
    return _emit("Range", *(active_builder().as_value(bound, dtype_name(kind)) for bound in bounds))


@_relax
def reshape(x: Value, shape: Any) -> Value:
    # With allowzero, a size of 0 is not taken to mean the input's size.
    return _shaped(shape, lambda sizes: _emit("Reshape", x, sizes, allowzero=1))


@_relax
def broadcast_to(x: Value, shape: Any) -> Value:
    return _shaped(shape, lambda sizes: _emit("Expand", x, sizes), keeps_dims=False)


@_relax
def flatten(x: Value) -> Value:
    return _emit("Reshape", x, [-1])


@_relax
def permute_dims(x: Value, axes: Sequence[int] | None = None) -> Value:
    return _emit("Transpose", x, perm=axes and [axis % len(axes) for axis in axes])


@_relax
def expand_dims(x: Value, axis: Any) -> Value:
    return _emit("Unsqueeze", x, _as_list(axis))


@_relax
def squeeze(x: Value, axis: Any = None) -> Value:
    return _emit("Squeeze", x, _as_list(axis))


@_relax
def concat(*tensors: Any, axis: int = 0) -> Value:
    if isinstance(tensors[0], list | tuple):
        tensors, axis = tuple(tensors[0]), tensors[1] if len(tensors) > 1 else axis
    return _emit("Concat", *tensors, axis=axis)


@_relax
def stack(tensors: Sequence[Value], axis: int = 0) -> Value:
    return _emit("Concat", *(expand_dims(tensor, axis) for tensor in tensors), axis=axis)


@_relax
def split(x: Value, indices_or_sections: int | Sequence[Any], axis: int = 0) -> Any:
    if isinstance(indices_or_sections, int):
        return _method("Split")(x, axis=axis, num_outputs=indices_or_sections)
    edges = [0, *indices_or_sections, _END]
    return tuple(strided_slice(x, [axis], [a], [b]) for a, b in zip(edges, edges[1:]))


@_relax
def strided_slice(x: Value, axes: Any, begin: Any, end: Any, strides: Any = None) -> Value:
    return _emit("Slice", x, begin, end, axes, strides)


@_relax
def take(x: Value, indices: Any, axis: int | None = None) -> Value:
    return _emit("Gather", flatten(x) if axis is None else x, indices, axis=axis)


def _reduce(op_type: str, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    return _emit(op_type, x, _as_list(axis), keepdims=int(keepdims))


def _search(op_type: str, x: Value, axis: int | None = None, keepdims: bool = False) -> Value:
    if axis is not None:
        return _emit(op_type, x, axis=axis, keepdims=int(keepdims))
    return _emit(
        "Reshape",
        _emit(op_type, flatten(x)),
        active_builder().constant([1] * (keepdims and x.ndim), "int64"),
    )


for _name in _REDUCTIONS:
    _spellings[_name] = functools.partial(_reduce, f"Reduce{_name.title()}")
_spellings["argmax"] = functools.partial(_search, "ArgMax")
_spellings["argmin"] = functools.partial(_search, "ArgMin")


@_relax
def variance(x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    deviation = _emit("Sub", x, _reduce("ReduceMean", x, axis, keepdims=True))
    return _reduce("ReduceMean", square(deviation), axis, keepdims)


@_relax
def std(x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    return _emit("Sqrt", variance(x, axis, keepdims))


@_relax
def square(x: Value) -> Value:
    return _emit("Mul", x, x)


@_relax
def rsqrt(x: Value) -> Value:
    return _emit("Reciprocal", _emit("Sqrt", x))


@_relax
def not_equal(a: Any, b: Any) -> Value:
    return _emit("Not", _emit("Equal", a, b))


def _is_integer(value: Value) -> bool:
    return "int" in str(value.dtype)


@_relax
def floor_mod(a: Any, b: Any) -> Value:
    if _is_integer(a if isinstance(a, Value) else b):
        return _emit("Mod", a, b)
    return _emit("Sub", a, _emit("Mul", floor_divide(a, b), b))


@_relax
def floor_divide(a: Any, b: Any) -> Value:
    if _is_integer(a if isinstance(a, Value) else b):
        return _emit("Div", _emit("Sub", a, _emit("Mod", a, b)), b)
    return _emit("Floor", _emit("Div", a, b))


@_relax
def linear(data: Value, weight: Any, bias: Any = None) -> Value:
    product = _emit("MatMul", data, _emit("Transpose", weight))
    return product if bias is None else _emit("Add", product, bias)


@_relax
def softmax(x: Value, axis: int = -1) -> Value:
    return _emit("Softmax", x, axis=axis)


@_relax
def log_softmax(x: Value, axis: int = -1) -> Value:
    return _emit("LogSoftmax", x, axis=axis)


@_relax
def leakyrelu(x: Value, alpha: float = 0.01) -> Value:
    return _emit("LeakyRelu", x, alpha=alpha)


@_relax
def silu(x: Value) -> Value:
    return _emit("Mul", x, _emit("Sigmoid", x))


@_relax
def gelu_tanh(x: Value) -> Value:
    return _emit("Gelu", x, approximate="tanh")


@_relax
def layer_norm(
    x: Value, gamma: Any, beta: Any = None, axes: Any = -1, epsilon: float = 1e-5
) -> Value:
    positions = sorted(axis % x.ndim for axis in _as_list(axes))
    if positions != list(range(positions[0], x.ndim)):
        raise ValueError("layer_norm normalises the last axes only")
    return _emit("LayerNormalization", x, gamma, beta, axis=positions[0], epsilon=epsilon)


def _window(strides: Any, padding: Any, dilation: Any) -> dict[str, list[int]]:
    def repeated(values: Any, count: int) -> list[int]:
        return list(_as_list(values)) * (count // len(_as_list(values)))

    return {
        "strides": repeated(strides, 2),
        "pads": repeated(padding, 4),
        "dilations": repeated(dilation, 2),
    }


@_relax
def conv2d(
    data: Value, weight: Any, strides: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Value:
    return _emit("Conv", data, weight, group=groups, **_window(strides, padding, dilation))


def _pool2d(
    op_type: str,
    data: Value,
    pool_size: Any = 1,
    strides: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    **rest: bool,
) -> Value:
    size = [pool_size] * 2 if isinstance(pool_size, int) else pool_size
    return _emit(op_type, data, kernel_shape=size, **_window(strides, padding, dilation), **rest)


_spellings["max_pool2d"] = functools.partial(_pool2d, "MaxPool")
_spellings["avg_pool2d"] = functools.partial(_pool2d, "AveragePool")


def _subscript(x: Value, key: Any) -> Value:
    """Integers, slices, None and `...`, as in NumPy."""
    keys = list(key) if isinstance(key, tuple) else [key]
    axis = 0
    for position, item in enumerate(keys):
        if item is Ellipsis:
            axis = x.ndim - sum(later is not None for later in keys[position + 1 :])
        elif isinstance(item, slice):
            step = item.step or 1
            ends = (0, _END) if step > 0 else (-1, -_END)
            begin, end = (d if e is None else e for e, d in zip((item.start, item.stop), ends))
            if any(part is not None for part in (item.start, item.stop, item.step)):
                x = strided_slice(x, [axis], [begin], [end], [step])
            axis += 1
        elif item is None:
            x, axis = expand_dims(x, axis), axis + 1
        elif isinstance(item, int | Size):
            x = take(x, item, axis)
        else:
            raise TypeError("an index is an integer, a slice, None or `...`: see R.take")
    return x


def _method(name: str, reflected: bool = False) -> Operator:
    def apply(*operands: Any, **attributes: Any) -> Any:
        operator = find_operator(name)
        assert operator is not None
        return operator(*operands[:: -1 if reflected else 1], **attributes)

    return apply


for _special, _name in {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "floor_mod",
    "pow": "power",
    "matmul": "matmul",
    "and": "logical_and",
    "or": "logical_or",
    "xor": "logical_xor",
}.items():
    setattr(Value, f"__{_special}__", _method(_name))
    setattr(Value, f"__r{_special}__", _method(_name, reflected=True))
for _special, _name in {
    "neg": "negative",
    "abs": "abs",
    "invert": "logical_not",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
}.items():
    setattr(Value, f"__{_special}__", _method(_name))
for _name, _function in (("__getitem__", _subscript), ("astype", astype)):
    setattr(Value, _name, _function)
