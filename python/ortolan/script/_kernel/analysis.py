"""Facts about loops that the parser and the generator ask for."""

from collections import Counter
from dataclasses import dataclass

from ortolan.script._kernel import tree
from ortolan.script._kernel.tree import (
    INDEX,
    Assign,
    Block,
    Buffer,
    Const,
    Expr,
    For,
    If,
    Load,
    Op,
    Var,
)

_CHEAP_OPERATIONS = 40
_POLYNOMIALS = {"exp", "log", "tanh", "sigmoid", "erf", *tree.HALF_TYPES}
_VECTORISED = _POLYNOMIALS.union(
    ("+", "-", "*", "/", "negate", "min", "max", "abs", "fabs", "sqrt", "rsqrt", "cast", "select"),
    ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not", "&", "|", "^", "~"),
)


def breaks_out(body: Block) -> bool:
    """Whether a loop's body has a `break` of that loop."""
    return any(
        statement == tree.Jump("break")
        or (isinstance(statement, If) and breaks_out(statement.body + statement.otherwise))
        for statement in body
    )


def has_jump(block: Block) -> bool:
    return any(isinstance(statement, tree.Jump) for statement in tree.statements(block))


def has_loop(block: Block) -> bool:
    return any(isinstance(statement, For | tree.While) for statement in tree.statements(block))


def allocated(block: Block) -> set[Buffer]:
    return {s.buffer for s in tree.statements(block) if isinstance(s, tree.Allocate)}


def defined(block: Block) -> set[Var]:
    """The variables that the block assigns or loops over."""
    assigned = {target for target in tree.targets(block) if isinstance(target, Var)}
    return assigned | {s.var for s in tree.statements(block) if isinstance(s, For)}


def _mentions(variables: set[Var], *expressions: Expr) -> bool:
    parts = tree.subexpressions(*expressions)
    return any(isinstance(part, Var) and part in variables for part in parts)


def find_race(loop: For) -> Load | None:
    """An element that is certain to be shared by iterations which write it."""
    varying = {loop.var} | {t for t in tree.targets(loop.body) if isinstance(t, Var)}
    for statement in tree.statements(loop.body):
        if isinstance(statement, For) and _mentions(varying, statement.start, statement.stop):
            varying.add(statement.var)
    private = allocated(loop.body)
    loaded = tree.buffers_in(tree.reads(loop.body))
    # A conditional store that nothing reads back may be a flag, or one iteration's job.
    conditional = {
        id(target)
        for statement in tree.statements(loop.body)
        if isinstance(statement, If)
        for target in tree.targets([statement])
    }
    for target in tree.targets(loop.body):
        if not isinstance(target, Load) or target.buffer in private:
            continue
        is_used = target.buffer in loaded or id(target) not in conditional
        if is_used and not _mentions(varying, *target.indices):
            return target
    return None


def is_overwritten(buffer: Buffer, body: Block) -> bool:
    """Whether a kernel is sure to set each element of `buffer`, and reads none."""

    def covers(block: Block, extents: dict[Expr, Expr]) -> bool:
        for statement in block:
            match statement:
                case Assign(Load(target, indices)) if target is buffer:
                    spans = {index: extents.get(index) for index in indices}
                    if len(spans) == len(extents) and tuple(spans.values()) == buffer.shape:
                        return True
                case For(var, Const(0), stop, Const(1), _, inner):
                    if covers(inner, extents | {var: stop}):
                        return True
                case If(_, yes, no) if covers(yes, extents) and covers(no, extents):
                    return True
        return False

    return (
        not has_jump(body) and buffer not in tree.buffers_in(tree.reads(body)) and covers(body, {})
    )


def degree(index: Expr, loop: For, changing: set[Var]) -> int | None:
    """0 if `index` is the same in each iteration, 1 if it advances evenly, and otherwise None.

    `changing` has the variables that the body assigns. An index with a degree cannot fail.
    """
    if isinstance(index, Const):
        return 0
    if isinstance(index, Var):
        return 1 if index is loop.var else None if index in changing else 0
    if isinstance(index, Load) or tree.needs_check(index):
        return None
    known = [degree(operand, loop, changing) for operand in index.operands]
    degrees = [d for d in known if d is not None]
    if len(degrees) < len(known):
        return None
    if not any(degrees):
        return 0
    is_linear = index.name in ("+", "-", "negate") or (index.name == "*" and sum(degrees) == 1)
    return 1 if is_linear and index.type == INDEX else None


def find_sweep(loop: For) -> Load | None:
    """The element that an innermost loop stores, if it vectorises and may repeat iterations."""
    stores = [target for target in tree.targets(loop.body) if isinstance(target, Load)]
    reads = list(tree.reads(loop.body))
    changing = defined(loop.body)

    def is_contiguous(element: Load) -> bool:
        degrees = [degree(index, loop, changing) for index in element.indices]
        return not any(d != 0 for d in degrees[:-1]) and None not in degrees

    if (
        loop.carries
        or loop.step != Const(1, INDEX)
        or tree.buffers_in(stores) & tree.buffers_in(reads)
        or not all(isinstance(s, Assign | If) for s in tree.statements(loop.body))
        or not all(part.name in _VECTORISED for part in reads if isinstance(part, Op))
        or not all(is_contiguous(part) for part in (*stores, *reads) if isinstance(part, Load))
    ):
        return None
    return next((store for store in stores if _mentions({loop.var}, *store.indices)), None)


def stores_in_any_order(loop: For) -> bool:
    """Whether each iteration of a sweep stores only elements of its own."""
    stores = [target for target in tree.targets(loop.body) if isinstance(target, Load)]
    return all(store.indices[-1:] == (loop.var,) for store in stores)


def find_flat_nest(loop: For) -> list[For]:
    """The loops inside `loop`, if the nest only sweeps the last axes of its buffers in step.

    The innermost loop can then run on from each row into the next. Empty if it cannot.
    """
    nest = [loop]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], For):
        nest.append(inner)
    variables = tuple(each.var for each in nest)
    extents = tuple(each.stop for each in nest[1:])
    body = nest[-1].body
    # The reads include the targets' indices.
    parts = [*tree.reads(body), *tree.targets(body)]
    swept = [
        part
        for part in parts
        if isinstance(part, Load)
        and part.indices[-len(nest) :] == variables
        and part.buffer.shape[-len(extents) :] == extents
    ]
    is_flat = (
        find_sweep(nest[-1])
        and stores_in_any_order(nest[-1])
        and all((each.start, each.step) == (Const(0, INDEX), Const(1, INDEX)) for each in nest)
        and not any(each.parallel for each in nest[1:])
        # The variables appear nowhere else.
        and all(sum(part is variable for part in parts) == len(swept) for variable in variables)
    )
    return nest[1:] if is_flat else []


def is_cheap(block: Block) -> bool:
    """Whether a loop of it waits for memory rather than for arithmetic."""
    names = [part.name for part in tree.reads(block) if isinstance(part, Op)]
    return len(names) <= _CHEAP_OPERATIONS and _POLYNOMIALS.isdisjoint(names)


@dataclass
class Reduction:
    accumulator: Var | Load
    # "+", "min" or "max".
    operation: str


def _accumulation(target: Expr, value: Expr) -> str | None:
    """The operation by which `value` adds something to `target`."""
    if not isinstance(value, Op) or value.name not in ("+", "-", "min", "max"):
        return None
    operation = "+" if value.name == "-" else value.name
    candidates = value.operands[:1] if value.name == "-" else value.operands
    if any(c == target or _accumulation(target, c) == operation for c in candidates):
        return operation
    return None


def find_reductions(loop: For) -> list[Reduction]:
    """The floats that an innermost loop only accumulates into, and may so split into lanes."""

    def storage(place: Var | Load) -> Var | Buffer:
        return place.buffer if isinstance(place, Load) else place

    changing = defined(loop.body)
    loads = Counter(storage(e) for e in tree.reads(loop.body) if isinstance(e, Var | Load))
    updates: dict[Var | Buffer, list[Assign]] = {}
    for statement in tree.statements(loop.body):
        if isinstance(statement, Assign):
            updates.setdefault(storage(statement.target), []).append(statement)

    reductions = []
    for place, assignments in updates.items():
        target = assignments[0].target
        operations = {
            _accumulation(target, a.value) if a.target == target else None for a in assignments
        }
        operation = operations.pop()
        if operations or operation is None or loads[place] != len(assignments):
            continue
        if isinstance(target, Load) and (
            target.buffer.dtype in tree.HALF_TYPES
            or any(degree(index, loop, changing) != 0 for index in target.indices)
        ):
            continue
        if target.type in tree.FLOAT_TYPES:
            reductions.append(Reduction(target, operation))
    return reductions


def find_row_reduction(loop: For) -> For | None:
    """The one loop inside `loop`, if that reduces and the iterations of `loop` are independent."""
    kinds = [s for s in tree.statements(loop.body) if not isinstance(s, Assign | If)]
    inner = next((s for s in loop.body if isinstance(s, For)), None)
    if inner is None or len(kinds) > 1 or inner.parallel or loop.carries:
        return None
    varying = {loop.var} | defined(loop.body)
    bounds = inner.start, inner.stop
    elements = [
        p for p in (*tree.reads(loop.body), *tree.targets(loop.body)) if isinstance(p, Load)
    ]

    def is_split_by_loop(buffer: Buffer) -> bool:
        indices = [element.indices for element in elements if element.buffer is buffer]
        return any(all(index is loop.var for index in axis) for axis in zip(*indices))

    is_simple = (
        inner.step == Const(1, INDEX)
        and all(map(tree.is_stable, bounds))
        and not _mentions(varying, *bounds)
        and all(map(is_split_by_loop, tree.buffers_in(tree.targets(loop.body))))
    )
    return inner if is_simple and find_reductions(inner) else None
