"""Builds typed expressions, by NumPy's rules except that an integer never widens a float."""

import math
import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from ortolan.script._kernel.tree import (
    ANY_FLOAT,
    ANY_INT,
    FLOAT_TYPES,
    HALF_TYPES,
    INDEX,
    INTEGER_RANGES,
    STORED_TYPES,
    Buffer,
    Const,
    Expr,
    Op,
)
from ortolan.script._spec import dtype_name

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BITWISE = ("&", "|", "^", "<<", ">>")
_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "pow": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "min": min,
    "max": max,
}


def stored_type(dtype: Any) -> str:
    name = dtype_name(dtype)
    if name not in STORED_TYPES:
        raise TypeError(f"kernels do not support the type {name}")
    return name


def computed_type(dtype: str) -> str:
    return "float32" if dtype in HALF_TYPES else dtype


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, np.generic):
        return Const(value.item(), computed_type(stored_type(value.dtype)))
    if isinstance(value, bool):
        return Const(value, "bool")
    if isinstance(value, float):
        return Const(value, ANY_FLOAT)
    if isinstance(value, int):
        if not -(1 << 63) <= value < 1 << 64:
            raise ValueError("the integer does not fit in 64 bits")
        return Const(int(value), ANY_INT)
    if isinstance(value, Buffer):
        raise TypeError(f'buffer "{value.name}" needs an index here')
    raise TypeError(f"expected a number, not {type(value).__name__}")


def _fits(value: int | float, dtype: str) -> bool:
    return dtype in INTEGER_RANGES and INTEGER_RANGES[dtype][0] <= value <= INTEGER_RANGES[dtype][1]


def type_beside(expression: Expr, other: str) -> str:
    """The type that `expression` has when it meets a value of the type `other`."""
    if not (isinstance(expression, Const) and expression.type == ANY_INT):
        return expression.type
    return next(dtype for dtype in (other, INDEX, "uint64") if _fits(expression.value, dtype))


def promote(a: str, b: str) -> str:
    if a in FLOAT_TYPES or b in FLOAT_TYPES:
        return max((dtype for dtype in (a, b) if dtype in FLOAT_TYPES), key=FLOAT_TYPES.index)
    return "uint64" if "uint64" in (a, b) else np.promote_types(a, b).name


def _unify(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    dtype = promote(type_beside(a, b.type), type_beside(b, a.type))
    return cast(a, dtype), cast(b, dtype)


def cast(value: Any, dtype: str) -> Expr:
    """Converts to any type. The result of converting to a 16-bit float is a float32."""
    expression = as_expr(value)
    if expression.type == dtype:
        return expression
    if dtype in HALF_TYPES:
        return Op(dtype, (cast(expression, "float32"),), "float32")
    if isinstance(expression, Const):
        number = expression.value
        if dtype == "bool":
            return Const(bool(number), dtype)
        if dtype in FLOAT_TYPES:
            with np.errstate(over="ignore"):
                return Const(float(np.float32(number) if dtype == "float32" else number), dtype)
        if _fits(number, dtype):
            return Const(int(number), dtype)
        if expression.type == ANY_INT:
            raise ValueError(f"{number} does not fit in {dtype}")
    return Op("cast", (expression,), dtype)


def convert(value: Any, dtype: str) -> Expr:
    """Converts as an assignment does, which never drops a fraction silently."""
    expression = as_expr(value)
    is_whole = isinstance(expression, Const) and float(expression.value).is_integer()
    if expression.type in FLOAT_TYPES and dtype not in FLOAT_TYPES and not is_whole:
        raise TypeError(f'a float does not become {dtype} by itself: use T.cast(value, "{dtype}")')
    return cast(expression, dtype)


def as_index(value: Any) -> Expr:
    expression = as_expr(value)
    if expression.type != ANY_INT and expression.type not in INTEGER_RANGES:
        raise TypeError(f"expected an integer, not {expression.type}")
    return cast(expression, INDEX)


def _as_number(value: Any) -> Expr:
    expression = as_expr(value)
    return cast(expression, type_beside(expression, INDEX).replace("bool", INDEX))


def _as_float(expression: Expr) -> Expr:
    return expression if expression.type in FLOAT_TYPES else cast(expression, ANY_FLOAT)


def _is_literal(expression: Expr) -> bool:
    return (
        isinstance(expression, Const)
        and expression.type in (ANY_INT, ANY_FLOAT)
        and math.isfinite(expression.value)
    )


def binary(name: str, left: Any, right: Any) -> Expr:
    a, b = as_expr(left), as_expr(right)
    if isinstance(a, Const) and isinstance(b, Const) and name in _FOLDS:
        if _is_literal(a) and _is_literal(b):
            return as_expr(_FOLDS[name](a.value, b.value))
        if {a.type, b.type} <= {ANY_INT, INDEX} and name in ("+", "-", "*"):
            number = _FOLDS[name](a.value, b.value)
            if _fits(number, INDEX):
                return Const(number, INDEX)
    if name in COMPARISONS:
        types = {type_beside(a, b.type), type_beside(b, a.type)}
        if "uint64" in types and any(dtype.startswith("int") for dtype in types):
            wide = (Op("cast", (_as_number(x),), "int128") for x in (a, b))
            return Op(name, tuple(wide), "bool")
        return Op(name, _unify(a, b), "bool")
    if name == "/" and a.type not in FLOAT_TYPES and b.type not in FLOAT_TYPES:
        a = _as_float(a)
    exponent = b.value if isinstance(b, Const) and name == "pow" else None
    a, b = _unify(a, b)
    if a.type == "bool" and name not in ("&", "|", "^", "min", "max"):
        a, b = _as_number(a), _as_number(b)
    if a.type in FLOAT_TYPES:
        if name in (*_BITWISE, "truncdiv", "truncmod"):
            raise TypeError(f"{name} needs integers, not {a.type}")
        if exponent == 2:
            return Op("*", (a, a), a.type)
    return Op(name, (a, b), a.type)


def unary(name: str, value: Any) -> Expr:
    """`name` is "-", "~", "abs" or "not"."""
    operand = as_expr(value)
    if name == "not" or (name == "~" and operand.type == "bool"):
        if isinstance(operand, Const):
            return as_expr(not operand.value)
        return Op("not", (cast(operand, "bool"),), "bool")
    if name == "~" and operand.type in FLOAT_TYPES:
        raise TypeError(f"~ needs an integer, not {operand.type}")
    if isinstance(operand, Const) and operand.type in (ANY_INT, *FLOAT_TYPES):
        number: Any = operand.value
        number = -number if name == "-" else abs(number) if name == "abs" else ~number
        return as_expr(number) if operand.type == ANY_INT else Const(number, operand.type)
    operand = _as_number(operand)
    return Op("negate" if name == "-" else name, (operand,), operand.type)


def logical(name: str, left: Any, right: Any) -> Expr:
    """Python's `and` or `or`, whose result is one of the operands."""
    a, b = as_expr(left), as_expr(right)
    if a.type == b.type == "bool" and not isinstance(a, Const):
        return Op(name, (a, b), "bool")
    return select(a, b, a) if name == "and" else select(a, a, b)


def select(condition: Any, yes: Any, no: Any) -> Expr:
    """Evaluates only the arm that is chosen."""
    test = cast(condition, "bool")
    if isinstance(test, Const):
        return as_expr(yes if test.value else no)
    a, b = _unify(as_expr(yes), as_expr(no))
    return Op("select", (test, a, b), a.type)


def maths(name: str, *values: Any) -> Expr:
    operands = [as_expr(value) for value in values]
    if name in ("floor", "ceil", "trunc", "round") and operands[0].type not in FLOAT_TYPES:
        return operands[0]
    first, last = _unify(_as_float(operands[0]), _as_float(operands[-1]))
    dtype = "bool" if name in ("isnan", "isinf", "isfinite") else first.type
    return Op(name, (first, last)[: len(operands)], dtype)


def limit(dtype: Any, highest: bool) -> Expr:
    name = stored_type(dtype)
    if name in INTEGER_RANGES:
        return Const(INTEGER_RANGES[name][highest], name)
    largest = float(ml_dtypes.finfo(np.dtype(name)).max)  # type: ignore[no-untyped-call]
    return Const(largest if highest else -largest, computed_type(name))
