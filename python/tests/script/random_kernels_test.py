"""Random kernels against the same loops in Python, errors included."""

import random
import types

import numpy as np
import pytest

from ortolan.script import from_source

KERNELS = 60
GUARD = 64
SIGNATURE = (
    'x: T.Buffer(("m", "n"), "float32"), k: T.Buffer(("n",), "int64"), s: T.int64, '
    'y: T.Buffer(("m", "n"), "float32"), z: T.Buffer(("n",), "int64")'
)


class Author:
    """Writes a kernel whose indices are mostly, but not always, in range."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        # The loop variables in scope, with the size that each runs up to.
        self.loops = {}

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def index(self, size):
        fitting = [name for name, limit in self.loops.items() if limit == size]
        i = self.pick(*fitting or ["0"])
        if self.random.random() < 0.7:
            return i
        return self.pick(
            f"{size} - 1 - {i}",
            f"{i} // 2",
            self.pick(f"{i} + 1", f"{i} - 1", f"{i} + s", f"2 * {i}", f"{i} * s"),
            lambda: f"({self.integer(1)}) % {size}",
            lambda: f"min(max({self.integer(1)}, 0), {size} - 1)",
            lambda: f"min({i} + {self.pick(1, 2)}, {size} - {self.pick(0, 1, 1)})",
        )

    def element(self, name):
        indices = ("m", "n") if name in "xy" else ("n",)
        return f"{name}[{', '.join(map(self.index, indices))}]"

    def integer(self, depth):
        if depth == 0:
            return self.pick("s", "count", "3", "-2", "n", *self.loops, lambda: self.element("k"))
        a, b = self.integer(depth - 1), self.integer(self.random.randrange(depth))
        return self.pick(
            f"({a} {self.pick('+', '-', '+', '&', '^')} {b})",
            f"({a} {self.pick('*', '//', '%')} {self.pick('2', '5', '-3', 's')})",
            f"{self.pick('min', 'max')}({a}, {b})",
            lambda: f"({a} if {self.test()} else {b})",
        )

    def real(self, depth):
        if depth == 0:
            return self.pick(
                *[lambda: self.element("x")] * 3, lambda: f"T.float32({self.integer(0)} % 7)"
            )
        a, b = self.real(depth - 1), self.real(self.random.randrange(depth))
        return self.pick(
            f"({a} {self.pick('+', '-', '*')} {b})",
            f"({a} * 0.5)",
            f"T.max({a}, {b})",
            f"abs({a})",
            lambda: f"({a} if {self.test()} else {b})",
        )

    def test(self):
        i = self.pick("s", *self.loops, *self.loops)
        order = self.pick("<", "<=", ">", ">=", "==", "!=")
        return self.pick(
            f"{i} {order} {self.pick('0', '1', 'n - 1', 'm - 1', 'n - s')}",
            lambda: f"{self.real(0)} {order} 0",
            lambda: f"({self.test()} {self.pick('and', 'or')} not {self.test()})",
        )

    def guarded_neighbour(self):
        """An access under a test that is right, or is wrong by one."""
        name, size = self.random.choice(list(self.loops.items()))
        shift = self.pick("1", "-1", "2", "s")
        low, high = self.pick("0 <=", "0 <=", "-1 <", "-1 <="), self.pick("<", "<", "<", "<=")
        place = f"y[{name} + {shift}, 0]" if size == "m" else f"z[{name} + {shift}]"
        return [f"if {low} {name} + {shift} {high} {size}:", f"    {place} += 1"]

    def loop(self):
        name, size = "ijp"[len(self.loops)], self.pick("m", "n", "n")
        bounds = self.pick(
            size, size, f"1, {size} - 1", f"0, {size}, 2", f"{size} - 1, -1, -1", f"s, {size}"
        )
        self.loops[name] = size
        body = self.block(1)
        del self.loops[name]
        return [f"for {name} in range({bounds}):", *body]

    def statement(self, depth):
        choices = [
            lambda: [f"{self.element('y')} {self.pick('=', '+=')} {self.real(2)}"],
            lambda: [f"{self.element('z')} {self.pick('=', '-=')} {self.integer(2)}"],
            lambda: [f"total {self.pick('+=', '-=')} {self.real(1)}"],
            lambda: [f"count = ({self.integer(1)} + count) % 1000"],
            self.guarded_neighbour,
        ]
        if depth:
            jump = f"    {self.pick('break', 'continue')}"
            choices += [
                lambda: [f"if {self.test()}:", *self.block(0), "else:", *self.block(0)],
                lambda: [f"if {self.test()}:", *self.pick([jump], lambda: self.block(0))],
                *[self.loop] * 3 * (len(self.loops) < 2),
            ]
        return self.pick(*choices)

    def block(self, depth):
        return [f"    {line}" for _ in range(self.pick(1, 1, 2)) for line in self.statement(depth)]

    def kernel(self, name):
        body = ["m, n = x.shape[0], x.shape[1]", "total = T.float32(0)", "count = 0"]
        body += [*self.loop(), "y[0, 0] += total", "z[0] += count"]
        return [f"def {name}({SIGNATURE}):", *(f"    {line}" for line in body)]


class StrictArray:
    """An array in which a negative index does not wrap."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def _check(self, index):
        if min(np.atleast_1d(index)) < 0:
            raise IndexError
        return index

    def __getitem__(self, index):
        value = self.array[self._check(index)]
        return int(value) if self.array.dtype == np.int64 else value

    def __setitem__(self, index, value):
        self.array[self._check(index)] = value


@pytest.fixture(scope="module")
def kernels():
    sources = [Author(seed).kernel(f"kernel{seed}") for seed in range(KERNELS)]
    members = [f"    {line}" for source in sources for line in ["@T.prim_func", *source]]
    module = from_source("\n".join(["@I.ir_module", "class Random:", *members]))()
    words = types.SimpleNamespace(float32=np.float32, max=np.maximum, int64=0, Buffer=lambda *_: 0)
    pairs = []
    for seed, source in enumerate(sources):
        names = {"T": words}
        exec("\n".join(source), names)
        pairs.append(
            ("\n".join(source), module.get_function(f"kernel{seed}"), names[f"kernel{seed}"])
        )
    return pairs


def fails(function, *args):
    try:
        function(*args)
    except (IndexError, ZeroDivisionError):
        return True
    return False


def test_kernels_agree_with_python(kernels):
    generator = np.random.default_rng(0)
    outcomes = []
    for source, compiled, interpreted in kernels:
        for m, n, s in [(1, 1, 0), (3, 5, 1), (4, 4, -1), (2, 37, 1), (35, 3, 2), (6, 7, 0)]:
            # Sums of these are exact in any order.
            x = generator.integers(-4, 5, (m, n)).astype(np.float32)
            k = generator.integers(-3, n + 3, n)
            memories = [np.ones(m * n + 2 * GUARD, np.float32), np.ones(n + 2 * GUARD, np.int64)]
            expected = [memory.copy() for memory in memories]
            y, z = (memory[GUARD:-GUARD] for memory in memories)
            python_y, python_z = (memory[GUARD:-GUARD] for memory in expected)

            arrays = [StrictArray(a) for a in (x, k, python_y.reshape(m, n), python_z)]
            outcomes.append(fails(interpreted, *arrays[:2], s, *arrays[2:]))
            context = f"m={m} n={n} s={s}\n{source}"
            assert fails(compiled, x, k, s, y.reshape(m, n), z) == outcomes[-1], context
            for actual, wanted in zip(memories, expected):
                np.testing.assert_array_equal(actual, wanted, context)
    assert 0.1 < np.mean(outcomes) < 0.6
