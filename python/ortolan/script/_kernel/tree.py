"""The typed form of a kernel. Every conversion in it is explicit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

INTEGER_RANGES = {
    **{f"int{bits}": (-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, (1 << bits) - 1) for bits in (8, 16, 32, 64)},
}
# These are computed in float32.
HALF_TYPES = ("float16", "bfloat16")
STORED_TYPES = ("bool", *INTEGER_RANGES, *HALF_TYPES, "float32", "float64")
# Python's own numbers take the type of what they meet, as in NumPy. Only a literal is ANY_INT.
# ANY_FLOAT is held as a double.
ANY_INT = "int"
ANY_FLOAT = "float"
FLOAT_TYPES = (ANY_FLOAT, "float32", "float64")
INDEX = "int64"

# The limits in native/kernel_abi.h.
MAX_PARAMETERS = MAX_SIZES = 64
MAX_RANK = 16
MAX_SIZE = 1 << 48

DIVISIONS = ("//", "%", "truncdiv", "truncmod")


@dataclass(frozen=True)
class Const:
    value: int | float
    type: str


@dataclass(eq=False)
class Var:
    name: str
    type: str
    # Whether it can change while it is in scope.
    mutable: bool = False


@dataclass(eq=False)
class Buffer:
    name: str
    dtype: str
    # Stable expressions of type INDEX.
    shape: tuple["Expr", ...]


@dataclass(frozen=True)
class Load:
    buffer: Buffer
    indices: tuple["Expr", ...]
    type: str
    # As the source has it, for messages.
    text: str = field(compare=False)


@dataclass(frozen=True)
class Op:
    name: str
    operands: tuple["Expr", ...]
    type: str


Expr = Const | Var | Load | Op
Block = list["Statement"]


@dataclass
class Assign:
    target: Var | Load
    value: Expr


@dataclass
class For:
    var: Var
    start: Expr
    stop: Expr
    step: Expr
    parallel: bool
    body: Block
    # Whether the body assigns a variable that was defined before the loop.
    carries: bool


@dataclass
class While:
    condition: Expr
    body: Block


@dataclass
class If:
    condition: Expr
    body: Block
    otherwise: Block


@dataclass
class Allocate:
    buffer: Buffer


@dataclass
class Assert:
    condition: Expr
    message: str


@dataclass
class Jump:
    # "break", "continue" or "return".
    keyword: str


Statement = Assign | For | While | If | Allocate | Assert | Jump


@dataclass
class Kernel:
    name: str
    # A scalar parameter is a buffer of rank 0 that `scalars` has a variable for.
    parameters: list[Buffer]
    scalars: dict[Buffer, Var]
    # The parameter and the axis that give each size its value. -1 for a scalar's own value.
    sizes: dict[Var, tuple[int, int]]
    body: Block


def statements(block: Block) -> Iterator[Statement]:
    """Each statement, before those inside it."""
    for statement in block:
        yield statement
        if isinstance(statement, For | While | If):
            yield from statements(statement.body)
        if isinstance(statement, If):
            yield from statements(statement.otherwise)


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    pending = list(roots)
    while pending:
        expression = pending.pop()
        yield expression
        if isinstance(expression, Op):
            pending += expression.operands
        elif isinstance(expression, Load):
            pending += expression.indices


def reads(block: Block) -> Iterator[Expr]:
    """Each expression that the block evaluates, and each part of those."""
    for statement in statements(block):
        match statement:
            case Assign(target, value):
                yield from subexpressions(value, *getattr(target, "indices", ()))
            case For(_, start, stop, step):
                yield from subexpressions(start, stop, step)
            case While(condition) | If(condition) | Assert(condition):
                yield from subexpressions(condition)
            case Allocate(buffer):
                yield from subexpressions(*buffer.shape)


def targets(block: Block) -> list[Var | Load]:
    return [statement.target for statement in statements(block) if isinstance(statement, Assign)]


def buffers_in(expressions: Iterable[Expr]) -> set[Buffer]:
    return {expression.buffer for expression in expressions if isinstance(expression, Load)}


def needs_check(operation: Op) -> bool:
    """Whether an integer operation has a divisor or an exponent that may be refused."""
    if operation.type not in INTEGER_RANGES or operation.name not in (*DIVISIONS, "pow"):
        return False
    right = operation.operands[1]
    return not (isinstance(right, Const) and right.value > 0)


def is_stable(expression: Expr) -> bool:
    """Whether it cannot fail, and has one value wherever its variables are in scope."""
    return not any(
        isinstance(part, Load)
        or (isinstance(part, Var) and part.mutable)
        or (isinstance(part, Op) and needs_check(part))
        for part in subexpressions(expression)
    )
