"""Reads the expressions of a kernel."""

import ast
import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ortolan.script._kernel import typing_rules as rules
from ortolan.script._kernel.tree import ANY_FLOAT, ANY_INT, INDEX, Buffer, Const, Expr, Load
from ortolan.script._kernel.words import MATHS, ScalarType, Word
from ortolan.script._source import Source, unsupported

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "pow",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.USub: "-",
    ast.Invert: "~",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
}


def _chain(combine: Callable[[str, Any, Any], Expr], name: str) -> Callable[..., Expr]:
    return lambda a, b, *rest: functools.reduce(functools.partial(combine, name), (a, b, *rest))


def _maths(name: str, arity: int) -> Callable[..., Expr]:
    return (lambda x: rules.maths(name, x)) if arity == 1 else lambda x, y: rules.maths(name, x, y)


def _cast(value: Any, dtype: Any) -> Expr:
    # Spellings such as T.float32("inf") and T.float32("-inf").
    return rules.cast(float(value) if isinstance(value, str) else value, rules.stored_type(dtype))


def _to_int(value: Any) -> Expr:
    expression = rules.as_expr(value)
    if isinstance(expression, Const):
        return rules.as_expr(int(expression.value))
    return rules.cast(expression, INDEX)


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Buffer) else len(value)


_BINARY_WORDS = {
    "pow": "pow",
    "floordiv": "//",
    "floormod": "%",
    "truncdiv": "truncdiv",
    "truncmod": "truncmod",
    "shift_left": "<<",
    "shift_right": ">>",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
}

_WORDS: dict[str, Callable[..., Any]] = {
    **{name: _maths(name, arity) for name, arity in MATHS.items()},
    **{name: _maths(name, 1) for name in ("isnan", "isinf", "isfinite")},
    **{word: functools.partial(rules.binary, name) for word, name in _BINARY_WORDS.items()},
    "min": _chain(rules.binary, "min"),
    "max": _chain(rules.binary, "max"),
    "abs": functools.partial(rules.unary, "abs"),
    "bitwise_not": functools.partial(rules.unary, "~"),
    "ceildiv": lambda a, b: rules.binary("//", rules.binary("-", rules.binary("+", a, b), 1), b),
    "And": _chain(rules.logical, "and"),
    "Or": _chain(rules.logical, "or"),
    "Not": functools.partial(rules.unary, "not"),
    "if_then_else": rules.select,
    "Select": rules.select,
    "cast": _cast,
    "Cast": lambda dtype, value: _cast(value, dtype),
    "min_value": lambda dtype: rules.limit(dtype, highest=False),
    "max_value": lambda dtype: rules.limit(dtype, highest=True),
    "infinity": lambda dtype: _cast(math.inf, dtype),
}

# The functions of Python and NumPy that mean the same in a kernel.
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(module, name): _WORDS[name]
        for module in (math, np)
        for name in (*MATHS, "isnan", "isinf", "isfinite")
        if hasattr(module, name)
    },
    **{getattr(builtins, name): _WORDS[name] for name in ("min", "max", "abs", "pow")},
    **{
        function: lambda x, name=function.__name__: _to_int(rules.maths(name, x))
        for function in (math.floor, math.ceil, math.trunc, round)
    },
    math.pow: lambda x, y: rules.binary("pow", rules.binary("*", x, 1.0), y),
    np.minimum: _WORDS["min"],
    np.maximum: _WORDS["max"],
    np.abs: _WORDS["abs"],
    len: _length,
    int: _to_int,
    bool: lambda x: rules.cast(x, "bool"),
    float: lambda x: rules.cast(float(x) if isinstance(x, str) else x, ANY_FLOAT),
}


def _as_python(value: Any) -> Any:
    is_literal = isinstance(value, Const) and value.type in (ANY_INT, INDEX)
    return value.value if is_literal else value


class Evaluator:
    """Gives each expression its value: an Expr, a Buffer, or an object of Python's."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.names: dict[str, Any] = {}

    def __call__(self, node: ast.expr) -> Any:
        with self.source.blame(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name):
                return self.names[name] if name in self.names else self.source.lookup(name)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return tuple(self._sequence(items))
            case ast.Attribute(value=value, attr=name):
                return self._attribute(self(value), name)
            case ast.Subscript(value=value, slice=index):
                return self._subscript(node, self(value), self(index))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return rules.as_expr(self(operand))
            case ast.UnaryOp(op=op, operand=operand):
                return rules.unary(OPERATORS[type(op)], self(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                return rules.binary(OPERATORS[type(op)], self(left), self(right))
            case ast.BoolOp(op=op, values=values):
                return _chain(rules.logical, OPERATORS[type(op)])(*map(self, values))
            case ast.Compare(ops=ops) if all(type(op) in OPERATORS for op in ops):
                return self._compare(node)
            case ast.IfExp(test=test, body=yes, orelse=no):
                return rules.select(self(test), self(yes), self(no))
            case ast.Call():
                return self._call(node)
        raise unsupported(node, "kernel")

    def _sequence(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            values += self(node.value) if isinstance(node, ast.Starred) else [self(node)]
        return values

    def arguments(self, call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        if any(keyword.arg is None for keyword in call.keywords):
            raise unsupported(call, "kernel")
        return self._sequence(call.args), {str(k.arg): self(k.value) for k in call.keywords}

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Buffer) and name in ("shape", "dtype"):
            return getattr(owner, name)
        if isinstance(owner, Expr) and name == "astype":
            return _Method(lambda dtype: _cast(owner, dtype))
        if isinstance(owner, Buffer | Expr):
            raise TypeError(f"the attribute .{name} is not supported in a kernel")
        return getattr(owner, name)

    def _subscript(self, node: ast.expr, owner: Any, index: Any) -> Any:
        if not isinstance(owner, Buffer):
            if isinstance(owner, Expr) or isinstance(_as_python(index), Expr):
                raise TypeError("only a buffer can be indexed while the kernel runs")
            return owner[_as_python(index)]
        indices = tuple(map(rules.as_index, index if isinstance(index, tuple) else (index,)))
        if len(indices) != len(owner.shape):
            raise TypeError(
                f'buffer "{owner.name}" has rank {len(owner.shape)}, '
                f"but the number of indices is {len(indices)}"
            )
        return Load(owner, indices, rules.computed_type(owner.dtype), ast.unparse(node))

    def _compare(self, node: ast.Compare) -> Expr:
        values = [self(operand) for operand in (node.left, *node.comparators)]
        tests = [
            rules.binary(OPERATORS[type(op)], left, right)
            for op, left, right in zip(node.ops, values, values[1:])
        ]
        return functools.reduce(functools.partial(rules.logical, "and"), tests)

    def _call(self, node: ast.Call) -> Any:
        callee = self(node.func)
        function: Callable[..., Any] | None
        if isinstance(callee, _Method):
            function = callee.function
        elif isinstance(callee, Word):
            function = _WORDS.get(callee.name)
        elif isinstance(callee, ScalarType) or callee in np.sctypeDict.values():
            function = functools.partial(_cast, dtype=callee)
        else:
            function = _FUNCTIONS.get(callee)
        if function is None:
            raise TypeError(f"a call to {ast.unparse(node.func)} is not supported here in a kernel")
        args, kwargs = self.arguments(node)
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"in {ast.unparse(node)}: {error}") from None


class _Method:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
