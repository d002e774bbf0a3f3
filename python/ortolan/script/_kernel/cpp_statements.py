"""Writes a kernel's statements as C++ that the compiler can vectorise.

Indices that the prover cannot settle are tested once before an innermost loop if they advance
evenly, and the loop has a second, checked form for when that test fails.
"""

import dataclasses
import itertools
import math

import numpy as np

from ortolan.script._kernel import analysis, tree
from ortolan.script._kernel import cpp_expressions as cpp
from ortolan.script._kernel.prover import Prover
from ortolan.script._kernel.tree import Block, Buffer, Const, Expr, For, Load, Op, Var

Lines = list[str]

# Partial results of a float reduction. It is the same for every instruction set, and so are the
# results.
_LANES = 32
_STACK_BYTES = 8192
# The fewest iterations worth a task, in a parallel loop with no loop inside it.
_GRAIN = 4096
# About as many as the second-level cache holds.
_CACHED_ELEMENTS = 1 << 17


def braces(head: str, body: Lines, tail: str = "") -> Lines:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in body), f"}}{tail}"]


def _conjuncts(condition: Expr) -> list[Expr]:
    if isinstance(condition, Op) and condition.name == "and":
        return [part for operand in condition.operands for part in _conjuncts(operand)]
    return [condition]


def _serial_variables(block: Block) -> list[Var]:
    """The variables that the block assigns outside its parallel loops."""
    found: list[Var] = []
    for statement in block:
        match statement:
            case tree.Assign(Var() as variable):
                found.append(variable)
            case For(parallel=False, body=body) | tree.While(body=body):
                found += _serial_variables(body)
            case tree.If(_, body, otherwise):
                found += _serial_variables(body + otherwise)
    return list(dict.fromkeys(found))


class FunctionWriter:
    """Writes one kernel's functions: its body, and the body of each parallel loop."""

    def __init__(self, kernel: tree.Kernel) -> None:
        self.expressions = cpp.ExpressionWriter()
        self.functions: Lines = []
        self._written = tree.buffers_in(tree.targets(kernel.body)) | analysis.allocated(kernel.body)
        self._numbers = itertools.count()

    def pointer_type(self, buffer: Buffer) -> str:
        return f"{'const ' * (buffer not in self._written)}{cpp.element_type(buffer.dtype)}*"

    def function(
        self, name: str, parameters: list[Var | Buffer], block: Block, code: Lines
    ) -> None:
        """Defines a function whose `code` was written from `block`."""
        declarations = ["Call& call"] + [
            f"{self.pointer_type(p)} __restrict {self.expressions.name(p)}"
            if isinstance(p, Buffer)
            else self._declaration(p)
            for p in parameters
        ]
        variables = [f"{self._declaration(variable)} = 0;" for variable in _serial_variables(block)]
        # Inlining would lose `__restrict`.
        head = f"__attribute__((noinline)) bool {name}({', '.join(declarations)})"
        self.functions += braces(head, [*variables, *code, "return true;"])

    def _declaration(self, variable: Var) -> str:
        return f"{cpp.value_type(variable.type)} {self.expressions.name(variable)}"

    def block(self, block: Block, known: Prover) -> Lines:
        lines: Lines = []
        known = known.fork()
        for statement in block:
            lines += self._statement(statement, known)
            match statement:
                case tree.If(condition, [*_, tree.Jump()], []):
                    known = known.given(condition, holds=False)
                case tree.Assert(condition):
                    known = known.given(condition)
        return lines

    def _statement(self, statement: tree.Statement, known: Prover) -> Lines:
        write = self.expressions.value
        match statement:
            case tree.Assign(target, value):
                code = write(value, known)
                if isinstance(target, Var):
                    known.define(target, value)
                else:
                    code = cpp.encode(target.buffer.dtype, code)
                return [f"{self.expressions.place(target, known)} = {code};"]
            case tree.If(condition, body, otherwise):
                head = f"if ({write(condition, known)})"
                lines = braces(head, self.block(body, known.given(condition)))
                if otherwise:
                    lines += braces("else", self.block(otherwise, known.given(condition, False)))
                return lines
            case tree.While(condition, body):
                head = f"while ({write(condition, known)})"
                return braces(head, self.block(body, known.given(condition)))
            case tree.Assert(condition, message):
                return [f"if (!{write(condition, known)}) {cpp.failure('Assertion', message)}"]
            case tree.Jump(keyword):
                return ["return true;" if keyword == "return" else f"{keyword};"]
            case tree.Allocate(buffer):
                return self._allocate(buffer, known)
            case For():
                return braces("", self._for(statement, known))

    def _allocate(self, buffer: Buffer, known: Prover) -> Lines:
        name, element = self.expressions.name(buffer), cpp.element_type(buffer.dtype)
        fixed = [size.value for size in buffer.shape if isinstance(size, Const) and size.value > 0]
        count = math.prod(fixed)
        if (
            len(fixed) == len(buffer.shape)
            and count * np.dtype(buffer.dtype).itemsize <= _STACK_BYTES
        ):
            return [f"alignas(64) {element} {name}[{count}] = {{}};"]
        shape = ", ".join(self.expressions.value(size, known) for size in buffer.shape)
        label = cpp.quote(f'"{buffer.name}"')
        return [
            f"Scratch {name}_memory;",
            f"{element}* __restrict {name} = static_cast<{element}*>(",
            f"    {name}_memory.Allocate(call, {label}, sizeof({element}), {{{shape}}}));",
            f"if ({name} == nullptr) return false;",
        ]

    # A loop counts its trips, from which each iteration derives the loop's variable.

    def _for(self, loop: For, known: Prover) -> Lines:
        start, stop, step = (
            self.expressions.value(x, known) for x in (loop.start, loop.stop, loop.step)
        )
        trips = f"trips{next(self._numbers)}"
        lines = [f"const int64_t {trips} = Trips({start}, {stop}, {step});"]
        if not isinstance(loop.step, Const):
            lines.insert(
                0, f"if ({step} == 0) {cpp.failure('Shape', 'the step of a loop is zero')}"
            )
        inside = known.inside(loop)
        if loop.parallel:
            return lines + self._parallel(loop, trips, inside)
        if self._begins_with_init(loop, inside):
            first = [self._variable(loop, "0", inside), *self.block(loop.body[:1], inside)]
            lines += braces(f"if ({trips} > 0)", first)
            loop = dataclasses.replace(loop, body=loop.body[1:])
        return lines + self._iterate(loop, "0", trips, inside)

    def _begins_with_init(self, loop: For, inside: Prover) -> bool:
        """Whether the body's first statement runs in the first iteration at most."""
        match loop.body:
            case [tree.If(condition, body, []), *_] if tree.is_stable(condition):
                return not analysis.has_jump(body) and any(
                    isinstance(test, Op)
                    and test.name == "=="
                    and test.operands[0].type == tree.INDEX
                    and inside.equal_only_at_start(test.operands[0], test.operands[1], loop)
                    for test in _conjuncts(condition)
                )
        return False

    def _position(self, loop: For, trip: str, known: Prover) -> str:
        start, step = (self.expressions.value(x, known) for x in (loop.start, loop.step))
        return f"({start} + ({trip}) * {step})"

    def _variable(self, loop: For, trip: str, known: Prover) -> str:
        return f"const {self._declaration(loop.var)} = {self._position(loop, trip, known)};"

    def _plain_loop(self, loop: For, first: str, last: str, known: Prover, body: Lines) -> Lines:
        trip = f"trip{next(self._numbers)}"
        head = f"for (int64_t {trip} = {first}; {trip} < {last}; ++{trip})"
        return braces(head, [self._variable(loop, trip, known), *body])

    def _parallel(self, loop: For, trips: str, inside: Prover) -> Lines:
        used = [*tree.reads([loop]), *tree.targets(loop.body)]
        buffers = [part.buffer for part in used if isinstance(part, Load)]
        used += tree.subexpressions(*(size for buffer in buffers for size in buffer.shape))
        private = analysis.allocated(loop.body) | analysis.defined([loop])
        variables = [part for part in used if isinstance(part, Var)]
        candidates: list[Var | Buffer] = [*buffers, *variables]
        captured = [thing for thing in dict.fromkeys(candidates) if thing not in private]

        name = f"Part{next(self._numbers)}"
        first, last = Var("first", tree.INDEX), Var("last", tree.INDEX)
        code = self._iterate(
            loop, self.expressions.name(first), self.expressions.name(last), inside
        )
        self.function(name, [first, last, *captured], loop.body, code)
        arguments = ", ".join(["call", "first", "last", *map(self.expressions.name, captured)])
        grain = 1 if analysis.has_loop(loop.body) else _GRAIN
        return [
            f"auto part = [&](int64_t first, int64_t last) {{ return {name}({arguments}); }};",
            f"if (!Parallel(call, {trips}, {grain}, part)) return false;",
        ]

    def _iterate(self, loop: For, first: str, last: str, inside: Prover) -> Lines:
        """Runs the trips from `first` up to `last`."""
        self.expressions.checked.clear()
        failures = self.expressions.failures
        body = self.block(loop.body, inside)
        plain = self._plain_loop(loop, first, last, inside, body)
        if analysis.has_loop(loop.body) and self.expressions.failures == failures:
            if nest := analysis.find_flat_nest(loop):
                return self._sweep_nest(loop, nest, first, last, inside)
            if inner := analysis.find_row_reduction(loop):
                rest = self._plain_loop(loop, f"{first} + 2 * pairs", last, inside, body)
                return self._reduce_in_pairs(loop, inner, first, last, inside) + rest
        if analysis.has_loop(loop.body) or analysis.allocated(loop.body):
            return plain
        changing = analysis.defined(loop.body)
        hoisted = [
            access
            for access in self.expressions.checked
            if analysis.degree(access[2], loop, changing) is not None
        ]
        reductions = [] if analysis.has_jump(loop.body) else analysis.find_reductions(loop)
        swept = analysis.find_sweep(loop)
        if not (hoisted or reductions or swept):
            return plain

        tests = [self._all_in_range(access, loop, first, last, inside) for access in hoisted]
        self.expressions.hoisted = set(hoisted)
        if swept:
            fast = self._sweep(loop, first, last, inside, swept)
        elif reductions:
            fast = self._reduce(loop, first, last, inside, [set()])
        else:
            fast = self._plain_loop(loop, first, last, inside, self.block(loop.body, inside))
        self.expressions.hoisted = set()
        lines = braces(f"if ({' && '.join([f'{first} < {last}', *tests])})", fast)
        return lines + braces("else", plain) if hoisted else lines

    def _value_at(self, index: Expr, loop: For, trip: str, known: Prover) -> str:
        self.expressions.replacements[loop.var] = self._position(loop, trip, known)
        code = self.expressions.value(index, known)
        del self.expressions.replacements[loop.var]
        return code

    def _all_in_range(
        self, access: cpp.Access, loop: For, first: str, last: str, known: Prover
    ) -> str:
        buffer, axis, index = access
        indices = [self._value_at(index, loop, trip, known) for trip in (first, f"{first} + 1")]
        size = self.expressions.value(buffer.shape[axis], known)
        return f"AllInRange({indices[0]}, {indices[1]}, {last} - {first}, {size})"

    def _sweep(self, loop: For, first: str, last: str, inside: Prover, store: Load) -> Lines:
        """A loop of at least one trip, in which every index is known to be in range."""
        indices = [self._value_at(index, loop, first, inside) for index in store.indices]
        destination = f"&{self.expressions.element(store.buffer, indices, inside)}"
        buffers = tree.buffers_in([*tree.reads(loop.body), *tree.targets(loop.body)])
        narrowest = min(np.dtype(buffer.dtype).itemsize for buffer in buffers)
        unroll = narrowest >= 4 and analysis.is_cheap(loop.body)
        traits = f"{narrowest}, {unroll}, {analysis.stores_in_any_order(loop)}".lower()
        call = (
            f"Sweep<{traits}>({first}, {last}, {destination}, "
            "[&](int64_t trip) __attribute__((always_inline))"
        )
        return braces(
            call, [self._variable(loop, "trip", inside), *self.block(loop.body, inside)], ");"
        )

    def _sweep_nest(
        self, loop: For, nest: list[For], first: str, last: str, inside: Prover
    ) -> Lines:
        """One sweep in place of a nest that cannot fail. Only its innermost variable moves."""
        lines = [f"const {self._declaration(each.var)} = 0;" for each in (loop, *nest[:-1])]
        size = " * ".join(self.expressions.value(each.stop, inside) for each in nest)
        for each in nest:
            inside = inside.inside(each)
        store = analysis.find_sweep(nest[-1])
        assert store
        first, last = f"({first} * {size})", f"({last} * {size})"
        return braces(
            f"if ({first} < {last})", lines + self._sweep(nest[-1], first, last, inside, store)
        )

    def _reduce_in_pairs(
        self, loop: For, inner: For, first: str, last: str, inside: Prover
    ) -> Lines:
        """Runs both halves of a loop that cannot fail side by side, if it reads much memory.

        Two streams get more bandwidth than one. The results are those of the plain loop.
        """
        position = next(i for i, statement in enumerate(loop.body) if statement is inner)
        before, after = loop.body[:position], loop.body[position + 1 :]
        twins = {loop.var} | analysis.defined(loop.body) - {inner.var}
        bounds = ", ".join(self.expressions.value(x, inside) for x in (inner.start, inner.stop))
        head, tail = [], []
        for doubled, trip in (set(), "pair"), (twins, "pair + pairs"):
            self.expressions.doubled = doubled
            head += [
                f"{self._declaration(v)} = 0;" for v in _serial_variables(loop.body) if v in doubled
            ]
            head.append(self._variable(loop, trip, inside))
            known = inside.fork()
            head += [line for statement in before for line in self._statement(statement, known)]
            tail += self.block(after, known)
        self.expressions.doubled = set()
        reduction = self._reduce(inner, "0", "length", known.inside(inner), [set(), twins])
        is_large = f"length >= {_LANES} && double({last} - {first}) * length > {_CACHED_ELEMENTS}"
        pairs = f"for (int64_t pair = {first}; pair < {first} + pairs; ++pair)"
        return [
            f"const int64_t length = Trips({bounds}, 1);",
            f"const int64_t pairs = {is_large} ? ({last} - {first}) / 2 : 0;",
            *braces(pairs, head + reduction + tail),
        ]

    def _reduce(
        self, loop: For, first: str, last: str, inside: Prover, copies: list[set[Var]]
    ) -> Lines:
        """A loop of at least one trip, which keeps each reduction in lanes.

        It runs once for each of `copies`, which has the variables that go by their second names.
        """
        reductions = analysis.find_reductions(loop)
        accumulators: list[Expr] = [reduction.accumulator for reduction in reductions]
        fields: list[dict[str, str]] = []
        bodies: list[Lines] = []
        lane_bodies: list[Lines] = []

        def for_each(template: str, start: int = 0) -> Lines:
            return [template.format_map(field) for field in fields[start:]]

        for self.expressions.doubled in copies:
            start = len(fields)
            fields += [
                {
                    "type": cpp.value_type(reduction.accumulator.type),
                    "place": self.expressions.place(reduction.accumulator, inside),
                    "total": f"total{i}",
                    "lanes": f"lanes{i}",
                    "initial": "-0.0" if reduction.operation == "+" else f"total{i}",
                    "combine": "Add" if reduction.operation == "+" else reduction.operation.title(),
                }
                for i, reduction in enumerate(reductions, start)
            ]
            self.expressions.replacements = dict(zip(accumulators, for_each("{total}", start)))
            bodies.append(self.block(loop.body, inside))
            self.expressions.fused = accumulators
            lane_bodies.append(
                [
                    self._variable(loop, "done + lane", inside),
                    *for_each("{type} {total} = {lanes}.values[lane];", start),
                    *self.block(loop.body, inside),
                    *for_each("{lanes}.values[lane] = {total};", start),
                ]
            )
            self.expressions.replacements, self.expressions.fused = {}, []
        self.expressions.doubled = set()

        def rounds(width: int) -> Lines:
            # The first keeps GCC from unrolling a short round before it vectorises it. The second
            # keeps it from merging two long ones, which would read memory out of order.
            guard = "#pragma GCC unroll 1" if width < _LANES else 'asm("");'
            lanes = f"for (int64_t lane = 0; lane < {width}; ++lane)"
            return braces(
                f"for (; {last} - done >= {width}; done += {width})",
                [line for body in lane_bodies for line in (guard, *braces(lanes, body))],
            )

        in_lanes = [
            *for_each(f"Lanes<{{type}}, {_LANES}> {{lanes}}({{initial}});"),
            *rounds(_LANES),
            *rounds(_LANES // 4),
            *for_each("{total} = {combine}({total}, {lanes}.Fold<{combine}>());"),
        ]
        return [
            *for_each("{type} {total} = {place};"),
            f"int64_t done = {first};",
            *braces(f"if ({last} - done >= {_LANES})", in_lanes),
            *(
                line
                for body in bodies
                for line in self._plain_loop(loop, "done", last, inside, body)
            ),
            *for_each("{place} = {total};"),
        ]
