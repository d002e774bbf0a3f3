"""Proves that indices are in range, from loop bounds and from the tests that guard them.

An integer expression becomes a linear form over atoms: variables, and whatever is not linear. A
form is kept only if its bounds show that the machine's arithmetic cannot wrap, so that reasoning
about whole numbers is sound. A goal is proved by eliminating atoms, the newest first.
"""

import copy
from collections.abc import Hashable

from ortolan.script._kernel.tree import INDEX, INTEGER_RANGES, MAX_SIZE, Const, Expr, For, Op, Var

# Coefficients by atom. Atom 0 is the number one.
Form = dict[int, int]

_STEP_LIMIT = 300
_NEGATIONS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def _sum(*terms: tuple[int, Form], constant: int = 0) -> Form:
    total = {0: constant}
    for factor, form in terms:
        for atom, coefficient in form.items():
            total[atom] = total.get(atom, 0) + factor * coefficient
    return {atom: coefficient for atom, coefficient in total.items() if coefficient}


def _gap(high: Form, low: Form, at_least: int = 0) -> Form:
    """The form that is not negative when `high - low >= at_least`."""
    return _sum((1, high), (-1, low), constant=-at_least)


def _constant(form: Form) -> int | None:
    return None if any(form.keys() - {0}) else form.get(0, 0)


class Prover:
    """What is known at one point of a kernel."""

    def __init__(self) -> None:
        # These two are shared with every fork.
        self._bounds = [(1, 1)]
        # A minimum or a maximum equals one of its operands.
        self._cases: dict[int, tuple[Form, Form]] = {}
        self._forms: dict[Hashable, Form] = {}
        # Forms that are not negative.
        self._facts: list[Form] = []
        self._steps = 0

    def fork(self) -> "Prover":
        """A prover for a nested scope."""
        nested = copy.copy(self)
        nested._forms, nested._facts = dict(self._forms), list(self._facts)
        return nested

    def add_parameter(self, variable: Var, is_size: bool) -> None:
        if variable.type in INTEGER_RANGES:
            low, high = INTEGER_RANGES[variable.type]
            bounds = (0, min(MAX_SIZE, high)) if is_size else (low, high)
            self._forms[variable] = self._atom(*bounds)

    def define(self, variable: Var, value: Expr) -> None:
        if not variable.mutable and variable.type in INTEGER_RANGES:
            self._forms[variable] = self._form(value)

    def inside(self, loop: For) -> "Prover":
        nested = self.fork()
        start, stop, step = map(nested._form, (loop.start, loop.stop, loop.step))
        if nested._proves(_gap(step, {}, 1)):
            low, high = start, _gap(stop, {}, 1)
        elif nested._proves(_gap({}, step, 1)):
            low, high = _gap(stop, {}, -1), start
        else:
            nested._forms[loop.var] = nested._atom(*INTEGER_RANGES[INDEX])
            return nested
        variable = nested._atom(nested._interval(low)[0], nested._interval(high)[1])
        nested._forms[loop.var] = variable
        nested._facts += [_gap(variable, low), _gap(high, variable), _gap(high, low)]
        return nested

    def given(self, condition: Expr, holds: bool = True) -> "Prover":
        nested = self.fork()
        nested._assume(condition, holds)
        return nested

    def in_range(self, index: Expr, size: Expr) -> bool:
        form = self._form(index)
        return self._proves(form) and self._proves(_gap(self._form(size), form, 1))

    def is_positive(self, value: Expr) -> bool:
        return self._proves(_gap(self._form(value), {}, 1))

    def is_natural(self, value: Expr) -> bool:
        return self._proves(self._form(value))

    def equal_only_at_start(self, left: Expr, right: Expr, loop: For) -> bool:
        """Whether `left > right` in every iteration of an ascending loop but the first."""
        progress = _gap(self._form(loop.var), self._form(loop.start))
        difference = _gap(self._form(left), self._form(right))
        return self.is_positive(loop.step) and self._proves(_gap(difference, progress))

    def _assume(self, condition: Expr, holds: bool) -> None:
        if not isinstance(condition, Op):
            return
        name, operands = condition.name, condition.operands
        if name == "not":
            self._assume(operands[0], not holds)
        elif name in (("and", "&") if holds else ("or", "|")):
            for operand in operands:
                self._assume(operand, holds)
        elif name in _NEGATIONS and operands[0].type in INTEGER_RANGES:
            name = name if holds else _NEGATIONS[name]
            left, right = map(self._form, operands)
            if name == "!=":
                name = ">" if self._proves(_gap(left, right)) else name
                name = "<" if self._proves(_gap(right, left)) else name
            if name in (">", ">=", "=="):
                self._facts.append(_gap(left, right, name == ">"))
            if name in ("<", "<=", "=="):
                self._facts.append(_gap(right, left, name == "<"))

    def _atom(self, low: int, high: int) -> Form:
        self._bounds.append((low, high))
        return {len(self._bounds) - 1: 1}

    def _interval(self, form: Form) -> tuple[int, int]:
        ends = [[c * end for end in self._bounds[atom]] for atom, c in form.items()]
        return sum(map(min, ends)), sum(map(max, ends))

    def _form(self, expression: Expr) -> Form:
        if isinstance(expression, Const):
            return _sum(constant=int(expression.value))
        lowest, highest = INTEGER_RANGES[expression.type]
        key: Hashable = expression
        operands: list[Form] = []
        if isinstance(expression, Op) and all(
            o.type in INTEGER_RANGES for o in expression.operands
        ):
            operands = [self._form(operand) for operand in expression.operands]
            key = (expression.name, expression.type, *(frozenset(o.items()) for o in operands))
        elif not isinstance(expression, Var) or expression.mutable:
            # It may differ from every other reading of the same expression.
            return self._atom(lowest, highest)
        if key not in self._forms:
            form = self._combine(expression.name, *operands) if operands else None
            if (
                form is None
                or not lowest <= self._interval(form)[0] <= self._interval(form)[1] <= highest
            ):
                form = self._atom(lowest, highest)
            self._forms[key] = form
        return self._forms[key]

    def _combine(self, name: str, a: Form, b: Form | None = None) -> Form | None:
        """The result over the whole numbers, if anything is known about it."""
        if b is None:
            return {"cast": a, "negate": _gap({}, a)}.get(name)
        left, right = _constant(a), _constant(b)
        (a_low, a_high), (b_low, b_high) = self._interval(a), self._interval(b)
        if name in ("+", "-"):
            return _sum((1, a), (1 if name == "+" else -1, b))
        if name == "*":
            if left is not None:
                return _sum((left, b))
            if right is not None:
                return _sum((right, a))
            products = [x * y for x in (a_low, a_high) for y in (b_low, b_high)]
            return self._atom(min(products), max(products))
        if name in ("min", "max"):
            pick = min if name == "min" else max
            result = self._atom(pick(a_low, b_low), pick(a_high, b_high))
            self._cases[max(result)] = (a, b)
            self._facts += [_gap(x, result) if name == "min" else _gap(result, x) for x in (a, b)]
            return result
        if name == "//" and right is not None and right > 0:
            result = self._atom(a_low // right, a_high // right)
            remainder = _sum((1, a), (-right, result))
            self._facts += [remainder, _gap(b, remainder, 1)]
            return result
        if name == "%" and self._proves(_gap(b, {}, 1)):
            result = self._atom(0, b_high - 1)
            self._facts.append(_gap(b, result, 1))
            return result
        if name == "&" and right is not None and right >= 0:
            return self._atom(0, right)
        return None

    def _proves(self, goal: Form) -> bool:
        """Whether `goal` is never negative here."""
        self._steps = 0
        return self._eliminate(goal)

    def _eliminate(self, goal: Form) -> bool:
        if self._interval(goal)[0] >= 0:
            return True
        self._steps += 1
        atom = max(goal, default=0)
        if atom == 0 or self._steps > _STEP_LIMIT:
            return False
        weight = goal[atom]
        for fact in reversed(self._facts):
            if max(fact, default=0) == atom and fact[atom] * weight > 0:
                scale = abs(fact[atom])
                if self._eliminate(_sum((scale, goal), (-abs(weight), fact), constant=scale - 1)):
                    return True

        def with_atom_as(value: Form) -> bool:
            return self._eliminate(_sum((1, goal), (-weight, {atom: 1}), (weight, value)))

        if atom in self._cases and all(map(with_atom_as, self._cases[atom])):
            return True
        return with_atom_as({0: self._bounds[atom][weight < 0]})
