"""Reads the statements of a kernel into the typed tree."""

import ast
import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ortolan.script._kernel import analysis, tree
from ortolan.script._kernel import typing_rules as rules
from ortolan.script._kernel.expressions import OPERATORS, Evaluator
from ortolan.script._kernel.signature import Handle, Signature
from ortolan.script._kernel.tree import INDEX, Block, Buffer, Const, Expr, Load, Var
from ortolan.script._kernel.words import ScalarType, Word
from ortolan.script._source import Source, names_in, unsupported

_HINTS = ("func_attr", "block_attr", "reads", "writes", "evaluate")
_LOOPS = ("serial", "parallel", "vectorized", "unroll")
# An integer expression of at most this many parts replaces the name that it is assigned to, so
# that the analyses see through it.
_INLINE_LIMIT = 32


def parse_kernel(source: Source) -> tree.Kernel:
    # A local has the type that holds everything assigned to it, so reading is repeated until no
    # type widens.
    types: dict[ast.AST, str] = {}
    while True:
        before = dict(types)
        parser = _Parser(source, types)
        with source.blame(source.tree):
            kernel = parser.signature.finish(parser.block(source.tree.body))
        if types == before:
            return kernel


@dataclass
class _Loop:
    """A loop that is being read, or the function itself."""

    node: ast.AST
    parallel: bool
    # What was defined when it began.
    outer_names: dict[str, Any]


class _Parser:
    def __init__(self, source: Source, types: dict[ast.AST, str]) -> None:
        self._source = source
        self._evaluate = Evaluator(source)
        self._names = self._evaluate.names
        self.signature = Signature(source, self._names)
        self._types = types
        # Where each local without an annotation is first assigned.
        self._origins: dict[Var, ast.AST] = {}
        # The locals that an `if` has defined, for its `else` to define too.
        self._offered: dict[str, Var] = {}
        self._loops = [_Loop(source.tree, False, {})]
        self._starts: dict[Var, Expr] = {}
        # For the innermost T.block: the tests that each reduction axis is at its start.
        self._at_start: list[Expr] | None = None
        self._out: Block = []

    def block(self, nodes: list[ast.stmt]) -> Block:
        outer = self._out
        block: Block = []
        self._out = block
        self._statements(nodes)
        self._out = outer
        return block

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        saved = dict(self._names)
        yield
        # A name that a loop took over is gone for good.
        self._restore({k: v for k, v in saved.items() if self._names.get(k) is v})

    def _restore(self, names: dict[str, Any]) -> None:
        self._names.clear()
        self._names.update(names)

    def _word(self, node: ast.expr) -> str | None:
        callee = self._evaluate(node.func) if isinstance(node, ast.Call) else None
        return "serial" if callee is range else callee.name if isinstance(callee, Word) else None

    def _condition(self, node: ast.expr) -> Expr:
        return rules.cast(self._evaluate(node), "bool")

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for position, node in enumerate(nodes):
            with self._source.blame(node):
                if isinstance(node, ast.Expr) and self._word(node.value) == "where":
                    assert isinstance(node.value, ast.Call)
                    (test,) = node.value.args
                    self._if(self._condition(test), nodes[position + 1 :], [])
                    return
                self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr(value=value) if self._word(value) in _HINTS:
                pass
            case ast.Assign(targets=[target], value=value):
                self._assignment(target, value)
            case ast.Assign(targets=targets, value=value):
                result = self._snapshot(self._evaluate(value))
                for target in targets:
                    self._bind(target, result)
            case ast.AnnAssign(target=ast.Name() as target, value=ast.expr() as value):
                self._annotated(target, self._evaluate(node.annotation), self._evaluate(value))
            case ast.AugAssign(target=target, op=op, value=value) if type(op) in OPERATORS:
                old, operand = self._evaluate(target), self._evaluate(value)
                self._bind(target, rules.binary(OPERATORS[type(op)], old, operand))
            case ast.For(orelse=[]):
                self._for(node)
            case ast.While(test=test, orelse=[]):
                condition = self._condition(test)
                with self._loop(node, parallel=False):
                    self._out.append(tree.While(condition, self.block(node.body)))
            case ast.If(test=test, body=body, orelse=otherwise):
                self._if(self._condition(test), body, otherwise)
            case ast.With(items=[ast.withitem(context_expr=head, optional_vars=None)]):
                self._with(node, self._word(head))
            case ast.Assert(test=test, msg=message):
                text = self._evaluate(message) if message else f"{ast.unparse(test)} is false"
                self._out.append(tree.Assert(self._condition(test), str(text)))
            case ast.Break() | ast.Continue() | ast.Return(value=None):
                self._jump(type(node).__name__.lower())
            case _:
                raise unsupported(node, "kernel")

    def _jump(self, keyword: str) -> None:
        left = {"continue": [], "break": self._loops[-1:], "return": self._loops}[keyword]
        if any(loop.parallel for loop in left):
            raise TypeError(f"`{keyword}` cannot leave a T.parallel loop")
        self._out.append(tree.Jump(keyword))

    # Assignments.

    def _assignment(self, target: ast.expr, node: ast.expr) -> None:
        match target, node:
            case ast.Name(id=name), _ if self._declares_size(node):
                self._define(name, self.signature.size(name))
            case ast.Tuple(elts=names), ast.Tuple(elts=values) if all(
                map(self._declares_size, values)
            ):
                for pair in zip(names, values, strict=True):
                    self._assignment(*pair)
            case ast.Name(id=name), ast.Call() as call if self._word(call) == "match_buffer":
                if len(self._loops) > 1:
                    raise TypeError("T.match_buffer cannot be inside a loop")
                (handle, *args), kwargs = self._evaluate.arguments(call)
                self._define(name, self.signature.match(handle, name, *args, **kwargs))
            case ast.Name(id=name), ast.Call() as call if self._word(call) == "alloc_buffer":
                args, kwargs = self._evaluate.arguments(call)
                self._alloc_buffer(name, *args, **kwargs)
            case _, ast.Call() as call if str(self._word(call)).startswith("axis."):
                self._axes(target, call)
            case _:
                self._bind(target, self._evaluate(node))

    def _declares_size(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Call) or node.args or node.keywords:
            return False
        return self._evaluate(node.func) in (ScalarType("int32"), ScalarType("int64"))

    def _define(self, name: str, value: Any) -> None:
        if name in self._names and not isinstance(self._names[name], Handle):
            raise TypeError(f'"{name}" is already defined')
        self._names[name] = value

    def _snapshot(self, value: Any) -> Any:
        """The value as it is now, whatever later statements change."""
        if isinstance(value, tuple):
            return tuple(map(self._snapshot, value))
        if not isinstance(value, Expr) or tree.is_stable(value):
            return value
        variable = Var("value", value.type)
        self._out.append(tree.Assign(variable, value))
        return variable

    def _alloc_buffer(self, name: str, shape: Any, dtype: Any = "float32", scope: str = "") -> None:
        buffer = Buffer(name, rules.stored_type(dtype), self._snapshot(self.signature.shape(shape)))
        self._define(name, buffer)
        self._out.append(tree.Allocate(buffer))

    def _bind(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Tuple(elts=targets) if isinstance(value, tuple):
                for pair in zip(targets, self._snapshot(value), strict=True):
                    self._bind(*pair)
            case ast.Subscript() if isinstance(element := self._evaluate(target), Load):
                self._out.append(tree.Assign(element, rules.convert(value, element.type)))
            case ast.Name(id=name) if name in self._names:
                self._update(name, self._names[name], rules.as_expr(value))
            case ast.Name(id=name) if names_in(self._loops[-1].node, ast.Store).count(name) == 1:
                self._names[name] = self._constant(name, value)
            case ast.Name(id=name):
                expression = rules.as_expr(value)
                if name not in self._offered:
                    dtype = self._types.get(target, rules.type_beside(expression, INDEX))
                    self._origins[variable := Var(name, dtype, mutable=True)] = target
                self._names[name] = self._offered.get(name) or variable
                self._update(name, self._names[name], expression)
            case _:
                raise TypeError(f"cannot assign to {ast.unparse(target)} in a kernel")

    def _constant(self, name: str, value: Any) -> Any:
        """What a name that is assigned only once stands for."""
        if not isinstance(value, Expr) or isinstance(value, Const):
            return self._snapshot(value)
        is_small = len(list(tree.subexpressions(value))) <= _INLINE_LIMIT
        if is_small and value.type in tree.INTEGER_RANGES and tree.is_stable(value):
            return value
        variable = Var(name, value.type)
        self._out.append(tree.Assign(variable, value))
        return variable

    def _annotated(self, target: ast.Name, annotation: Any, value: Any) -> None:
        dtype = rules.computed_type(rules.stored_type(annotation))
        if names_in(self._loops[-1].node, ast.Store).count(target.id) == 1:
            self._define(target.id, self._constant(target.id, rules.convert(value, dtype)))
            return
        self._define(target.id, Var(target.id, dtype, mutable=True))
        self._update(target.id, self._names[target.id], rules.as_expr(value))

    def _update(self, name: str, variable: Any, value: Expr) -> None:
        if not (isinstance(variable, Var) and variable.mutable):
            raise TypeError(f'cannot assign to "{name}", which is not a local scalar')
        if any(loop.parallel and loop.outer_names.get(name) is variable for loop in self._loops):
            raise TypeError(f'the iterations of a T.parallel loop would race to assign "{name}"')
        if variable in self._origins:
            wider = rules.promote(variable.type, rules.type_beside(value, variable.type))
            if wider != variable.type:
                variable.type = self._types[self._origins[variable]] = wider
        self._out.append(tree.Assign(variable, rules.convert(value, variable.type)))

    # Control flow.

    def _if(self, condition: Expr, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        if isinstance(condition, Const):
            self._statements(body if condition.value else otherwise)
            return
        before, offered = dict(self._names), self._offered
        first = self.block(body)
        after_first = dict(self._names)
        self._restore(before)
        self._offered = offered | {
            name: value
            for name, value in after_first.items()
            if name not in before and isinstance(value, Var) and value.mutable
        }
        second = self.block(otherwise)
        self._offered = offered
        self._out.append(tree.If(condition, first, second))

        ends = [
            names
            for names, block in ((after_first, first), (dict(self._names), second))
            if not (block and isinstance(block[-1], tree.Jump))
        ] or [before]
        self._restore(
            {
                name: value
                for name, value in ends[0].items()
                if ends[-1].get(name) is value and (name in before or not isinstance(value, Buffer))
            }
        )

    @contextlib.contextmanager
    def _loop(self, node: ast.AST, parallel: bool) -> Iterator[None]:
        self._loops.append(_Loop(node, parallel, dict(self._names)))
        with self._scope():
            yield
        self._loops.pop()

    def _ranges(self, node: ast.expr) -> tuple[list[tuple[Expr, ...]], bool]:
        """The start, stop and step of each loop, and whether they are parallel."""
        word = self._word(node)
        if word not in (*_LOOPS, "grid"):
            raise TypeError("a loop must be over range, T.grid, T.serial or T.parallel")
        assert isinstance(node, ast.Call)
        args, kwargs = self._evaluate.arguments(node)
        kwargs.pop("annotations", None)

        def bounds(start: Any, stop: Any = None, step: Any = 1) -> tuple[Expr, ...]:
            values = (0, start, step) if stop is None else (start, stop, step)
            return tuple(self._snapshot(rules.as_index(value)) for value in values)

        ranges = [bounds(size) for size in args] if word == "grid" else [bounds(*args, **kwargs)]
        if any(step == Const(0, INDEX) for _, _, step in ranges):
            raise ValueError("a loop's step cannot be zero")
        return ranges, word == "parallel"

    def _for(self, node: ast.For) -> None:
        ranges, parallel = self._ranges(node.iter)
        names = names_in(node.target)
        if len(names) != len(ranges) or not isinstance(node.target, ast.Name | ast.Tuple):
            raise TypeError(f"this loop needs {len(ranges)} variable{'s' * (len(ranges) != 1)}")
        for name in names:
            if name != "_" and name in self._loops[-1].outer_names:
                raise TypeError(f'"{name}" is already defined outside the enclosing loop')
        variables = [Var(name, INDEX) for name in names]
        with self._loop(node, parallel):
            self._names.update(zip(names, variables))
            self._starts.update((var, start) for var, (start, *_) in zip(variables, ranges))
            body = self.block(node.body)
        if len(ranges) > 1 and analysis.breaks_out(body):
            raise TypeError("`break` cannot leave a T.grid")
        outer = {value for value in self._names.values() if isinstance(value, Var)}
        carries = not outer.isdisjoint(tree.targets(body))
        for variable, (start, stop, step) in reversed(list(zip(variables, ranges))):
            loop = tree.For(variable, start, stop, step, parallel, body, carries)
            body = [loop]
        if parallel and (element := analysis.find_race(loop)):
            raise TypeError(f"the iterations of a T.parallel loop would race on {element.text}")
        self._out += body

    # Blocks.

    def _with(self, node: ast.With, word: str | None) -> None:
        if word == "block":
            outer, self._at_start = self._at_start, []
            with self._scope():
                self._statements(node.body)
            self._at_start = outer
        elif word == "init" and self._at_start is not None:
            both = functools.partial(rules.logical, "and")
            self._if(functools.reduce(both, self._at_start, rules.as_expr(True)), node.body, [])
        else:
            raise TypeError("`with` takes T.block, or T.init inside one")

    def _axes(self, target: ast.expr, call: ast.Call) -> None:
        if self._at_start is None:
            raise TypeError("T.axis belongs inside a T.block")
        (first, second, *_), _ = self._evaluate.arguments(call)
        word = self._word(call)
        axes: list[tuple[bool, Any, Any]]
        if word == "axis.remap":
            if set(first) - {"S", "R"} or not all(var in self._starts for var in second):
                raise TypeError('T.axis.remap takes "S" or "R" for each of some loop variables')
            axes = [
                (k == "R", self._starts[var], var) for k, var in zip(first, second, strict=True)
            ]
        else:
            axes = [(word == "axis.reduce", first[0] if isinstance(first, tuple) else 0, second)]
        for name, (reduces, start, value) in zip(names_in(target), axes, strict=True):
            index = self._snapshot(rules.as_index(value))
            self._define(name, index)
            if reduces:
                self._at_start.append(rules.binary("==", index, start))
