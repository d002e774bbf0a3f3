"""Writes a kernel's expressions as C++.

A check is a GNU statement expression that returns from the function, so it runs exactly when
Python would evaluate the expression round it.
"""

import math
import re

from ortolan.script._kernel import tree
from ortolan.script._kernel.prover import Prover
from ortolan.script._kernel.tree import INTEGER_RANGES, Buffer, Const, Expr, Load, Op, Var
from ortolan.script._kernel.typing_rules import COMPARISONS

# A buffer, an axis and the index on it.
Access = tuple[Buffer, int, Expr]

_TYPES = {"float": "double", "float32": "float", "float64": "double", "int128": "__int128"}
_HELPERS = {
    "//": "FloorDiv",
    "%": "FloorMod",
    "truncdiv": "TruncDiv",
    "truncmod": "TruncMod",
    "<<": "ShiftLeft",
    ">>": "ShiftRight",
    "fabs": "Abs",
    **{name: name.title() for name in "min max abs exp log tanh sigmoid erf".split()},  # noqa: SIM905
}
_TEMPLATES = {
    **{name: f"({{0}} {name} {{1}})" for name in COMPARISONS},
    **{name: f"{{type}}({{0}} {name} {{1}})" for name in "+-*/&|^"},
    "negate": "{type}(- {0})",
    "~": "{type}(~{0})",
    "not": "(!{0})",
    "cast": "{type}({0})",
    "float16": "FromFloat16(ToFloat16({0}))",
    "bfloat16": "FromBfloat16(ToBfloat16({0}))",
    "rsqrt": "(1 / __builtin_sqrt{suffix}({0}))",
    "exp10": "__builtin_pow{suffix}(10, {0})",
    "round": "__builtin_nearbyint{suffix}({0})",
    "isnan": "bool(__builtin_isnan({0}))",
    "isinf": "bool(__builtin_isinf({0}))",
    "isfinite": "bool(__builtin_isfinite({0}))",
}


def value_type(dtype: str) -> str:
    return _TYPES.get(dtype, "bool" if dtype == "bool" else f"{dtype}_t")


def element_type(dtype: str) -> str:
    return value_type("uint16" if dtype in tree.HALF_TYPES else dtype.replace("bool", "uint8"))


def decode(dtype: str, element: str) -> str:
    if dtype in tree.HALF_TYPES:
        return f"From{dtype.title()}({element})"
    return f"({element} != 0)" if dtype == "bool" else element


def encode(dtype: str, value: str) -> str:
    return f"To{dtype.title()}({value})" if dtype in tree.HALF_TYPES else value


def quote(text: str) -> str:
    """A string literal that no text can break out of."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'


def failure(fault: str, message: str) -> str:
    return f'return call.Fail(Fault::k{fault}, "%s", {quote(message)});'


def _literal(value: int | float, dtype: str) -> str:
    if dtype not in tree.FLOAT_TYPES:
        text = str(int(value)) if abs(value) < 1 << 63 else f"{int(value) % (1 << 64)}ull"
    elif math.isfinite(value):
        text = float(value).hex()
    else:
        text = '__builtin_nan("")' if math.isnan(value) else "-" * (value < 0) + "__builtin_inf()"
    return f"{value_type(dtype)}({text})"


class ExpressionWriter:
    def __init__(self) -> None:
        self._names: dict[Var | Buffer, str] = {}
        # C++ to write in place of some variables and elements.
        self.replacements: dict[Expr, str] = {}
        # Accumulators to which a product is added with one rounding.
        self.fused: list[Expr] = []
        # Accesses that were checked before the current loop.
        self.hoisted: set[Access] = set()
        # Each access that was given a check, in order.
        self.checked: dict[Access, None] = {}
        # How many expressions that can fail have been written.
        self.failures = 0
        # Variables that now go by a second name, in the code of a second iteration.
        self.doubled: set[Var] = set()

    def name(self, thing: Var | Buffer) -> str:
        plain = re.sub("[^A-Za-z0-9]", "", thing.name)
        name = self._names.setdefault(thing, f"v{len(self._names)}_{plain}")
        return f"{name}_twin" if thing in self.doubled else name

    def value(self, expression: Expr, known: Prover) -> str:
        if isinstance(expression, Const):
            return _literal(expression.value, expression.type)
        if isinstance(expression, Op):
            return self._operation(expression, known)
        place = self.place(expression, known)
        return decode(expression.buffer.dtype, place) if isinstance(expression, Load) else place

    def place(self, target: Var | Load, known: Prover) -> str:
        if target in self.replacements:
            return self.replacements[target]
        if isinstance(target, Var):
            return self.name(target)
        indices = [self._index(target, axis, known) for axis in range(len(target.indices))]
        return self.element(target.buffer, indices, known)

    def element(self, buffer: Buffer, indices: list[str], known: Prover) -> str:
        offset = indices[0] if indices else "0"
        for index, size in zip(indices[1:], buffer.shape[1:]):
            offset = f"({offset}) * {self.value(size, known)} + {index}"
        return f"{self.name(buffer)}[{offset}]"

    def _index(self, element: Load, axis: int, known: Prover) -> str:
        index, size = element.indices[axis], element.buffer.shape[axis]
        access = (element.buffer, axis, index)
        code = self.value(index, known)
        if access in self.hoisted or known.in_range(index, size):
            return code
        self.checked[access] = None
        self.failures += 1
        limit, site = self.value(size, known), quote(f"axis {axis} of {element.text}")
        name = f"index{code.count('({')}"
        return (
            f"({{ const int64_t {name} = {code}; if (uint64_t({name}) >= uint64_t({limit})) "
            f"return FailIndex(call, {site}, {name}, {limit}); {name}; }})"
        )

    def _operation(self, operation: Op, known: Prover) -> str:
        name, dtype = operation.name, operation.type
        first, *rest = operation.operands
        operands = [self.value(first, known)]
        if name == "+" and first in self.fused and isinstance(rest[0], Op) and rest[0].name == "*":
            a, b = (self.value(factor, known) for factor in rest[0].operands)
            return f"MulAdd({a}, {b}, {operands[0]})"
        if name in ("and", "or"):
            second = self.value(rest[0], known.given(first, name == "and"))
            return f"({operands[0]} {'&&' if name == 'and' else '||'} {second})"
        if name == "select":
            yes = self.value(rest[0], known.given(first))
            no = self.value(rest[1], known.given(first, holds=False))
            return f"({operands[0]} ? {yes} : {no})"
        operands += [self.value(operand, known) for operand in rest]

        if dtype in INTEGER_RANGES:
            if name == "cast" and first.type in tree.FLOAT_TYPES:
                limits = (_literal(limit, dtype) for limit in INTEGER_RANGES[dtype])
                return f"ToInteger({operands[0]}, {', '.join(limits)})"
            if name == "pow" or name in tree.DIVISIONS:
                return self._refusable(operation, operands[0], operands[1], known)
        suffix = "f" * (dtype == "float32")
        if name in _TEMPLATES:
            return _TEMPLATES[name].format(*operands, type=value_type(dtype), suffix=suffix)
        return f"{_HELPERS.get(name, f'__builtin_{name}{suffix}')}({', '.join(operands)})"

    def _refusable(self, operation: Op, left: str, right: str, known: Prover) -> str:
        """An integer division or power."""
        a, b = operation.operands
        if operation.name == "pow":
            helper, is_safe = "IntegerPower", known.is_natural(b)
            refusal = f"< 0) {failure('Shape', 'an integer cannot have a negative exponent')}"
        else:
            helper, is_safe = _HELPERS[operation.name], known.is_positive(b)
            refusal = f"== 0) {failure('Division', 'integer division by zero')}"
            if is_safe and known.is_natural(a):
                symbol = "%" if helper.endswith("Mod") else "/"
                return f"{value_type(operation.type)}({left} {symbol} {right})"
        if not is_safe:
            self.failures += 1
            name = f"operand{right.count('({')}"
            right = f"({{ const auto {name} = {right}; if ({name} {refusal} {name}; }})"
        return f"{helper}({left}, {right})"
