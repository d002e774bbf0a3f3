"""Element-wise functions, chains of them, and the patterns that become one."""

import math

import numpy as np
import pytest

from tests.operators.network.nodes import node, normal
from tests.tuned.graphs import graph, steps

erf = np.vectorize(math.erf)
# The exact function, and the largest relative and absolute errors.
FUNCTIONS = {
    "Exp": (np.exp, 1.5e-7, 2e-45),
    "Log": (np.log, 1.5e-7, 0),
    "Tanh": (np.tanh, 5e-7, 2e-45),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 6e-6, 2e-38),
    "Erf": (erf, 5e-7, 2e-45),
    "Atan": (np.arctan, 3e-7, 2e-45),
    "Gelu": (lambda x: x / 2 * (1 + erf(x / math.sqrt(2))), 3e-7, 2e-7),
    "Softplus": (lambda x: np.logaddexp(x, 0), 5e-7, 2e-45),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 3e-7, 2e-45),
    "Sin": (np.sin, 5e-7, 2e-7),
    "Cos": (np.cos, 5e-7, 2e-7),
}


def samples():
    patterns = np.random.default_rng(0).integers(0, 2**32, 20000, np.uint32).view(np.float32)
    special = np.array([0, np.inf, -np.inf, np.nan, 1e-45, 88.7, -103], np.float32)
    return np.concatenate([patterns, normal(20000, scale=4), special])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(name):
    exact, relative, absolute = FUNCTIONS[name]
    x = samples()
    case = node(name, x)
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.float64))
        expected[np.abs(expected) > np.finfo(np.float32).max] *= np.inf
    np.testing.assert_allclose(
        case.session("onednn").run(None, case.feeds)[0], expected, relative, absolute
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_value_gives_the_same_bits_wherever_it_stands(name):
    x = samples()[19900:20100]
    session = node(name, x).session("onednn")
    whole = session.run(None, {"x0": x})[0]
    for start in range(0, 200, 3):
        np.testing.assert_array_equal(
            session.run(None, {"x0": x[start : start + 70]})[0], whole[start : start + 70]
        )


@pytest.mark.parametrize("exponent", [0.7, -1.5, 0, 1, 4, 300, np.inf, np.nan])
def test_accuracy_of_pow(exponent):
    x, exponent = samples(), np.float32(exponent)
    # The C library tells signalling NaNs from quiet ones.
    x[np.isnan(x)] = np.nan
    case = node("Pow", x, exponent)
    with np.errstate(all="ignore"):
        expected = (x.astype(np.float64) ** np.float64(exponent)).astype(np.float32)
    np.testing.assert_allclose(
        case.session("onednn").run(None, case.feeds)[0], expected, 1.5e-7, 2e-45
    )


@pytest.mark.parametrize("seed", range(60))
def test_chains_with_broadcasts(seed):
    rng = np.random.default_rng(seed)
    full = rng.choice([1, 2, 3, 9, 40, 130], 3)
    feeds = {
        f"v{i}": normal(*np.where(rng.random(3) < 0.6, full, 1)[rng.integers(3) :], seed=i)
        for i in range(4)
    }
    names, lines = [*feeds, "half"], []
    for i in range(int(rng.integers(2, 35))):
        op = rng.choice(["Add", "Sub", "Mul", "Max", "Min", "Tanh", "Relu", "Neg"])
        operands = (
            [names[-1]]
            if op in ("Tanh", "Relu", "Neg")
            else rng.permutation([names[-1], rng.choice(names)])
        )
        lines.append(f"t{i} = {op}({', '.join(operands)})")
        names.append(f"t{i}")
    graph(
        " ".join(lines), feeds, {"half": 0.5}, sorted({names[-1], names[5 + seed % 2]})
    ).matches_ort()


@pytest.mark.parametrize("op", ["Sub", "Div", "Pow", "PRelu"])
@pytest.mark.parametrize("shape", [(5, 300), (300,), (5, 1), ()])
def test_a_chain_gives_the_bits_of_its_parts(op, shape):
    feeds = {"x": normal(5, 300), "v": normal(*shape, seed=1)}
    lines = f"""a = Tanh(x) b = {op}(a, v) e = Expand(v, size) c = {op}(e, b) d = {op}(c, c)
        f = Erf(x) g = Sub(v, f) h = Max(d, g) i = Abs(h) j = Sqrt(i) k = Mul(j, v)
        l = Sub(x, k) m = Relu(l) n = Add(m, d) o = Neg(n) p = Min(o, b) q = Div(a, p)
        r = Atan(q) s = Exp(r) t = Gelu(s) u = Sigmoid(t) y = Tanh(u)"""
    constants = {"size": np.array([5, 300])}
    fused = graph(lines, feeds, constants)
    apart = graph(lines, feeds, constants, outputs="yabcdfghijklmnopqrstu")
    assert len(steps(fused)) <= 2 < len(steps(apart))
    np.testing.assert_array_equal(
        *(case.session("onednn").run(None, feeds)[0] for case in (fused, apart))
    )


CENTRED = "m = ReduceMean<axes = [-1]>(x) d = Sub(x, m)"
DEVIATION = "q = Pow(d, two) v = ReduceMean<axes = [2]>(q) e = Add(v, epsilon) r = Sqrt(e)"
# The graph, what it becomes, and the constant that it must not be mistaken about.
PATTERNS = {
    "gelu": (
        "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)",
        "Gelu",
        "root",
    ),
    "tanh gelu": (
        """a = Pow(x, three) b = Mul(a, cubic) c = Add(x, b) d = Mul(c, slope) t = Tanh(d)
        u = Add(t, one) h = Mul(x, half) y = Mul(h, u)""",
        "Gelu",
        "cubic",
    ),
    "swish": ("a = Mul(two, x) s = Sigmoid(a) b = Mul(s, one) y = Mul(b, x)", "Swish", "one"),
    "hard swish": (
        "a = Add(x, three) c = Clip(a, zero, six) b = Mul(x, c) y = Div(b, six)",
        "HardSwish",
        "three",
    ),
    "layer norm": (f"{CENTRED} {DEVIATION} y = Div(d, r)", "LayerNormalization", "two"),
    "rms norm": (
        f"d = Identity(x) {DEVIATION} i = Div(one, r) y = Mul(i, d)",
        "RMSNormalization",
        "one",
    ),
}
SCALARS = {
    "zero": 0.0,
    "half": 0.5,
    "one": 1.0,
    "two": 2.0,
    "three": 3.0,
    "six": 6.0,
    "epsilon": 1e-5,
}
SCALARS |= {"root": math.sqrt(2), "cubic": 0.044715, "slope": math.sqrt(2 / math.pi)}


@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_and_their_near_misses(name):
    body, fused, crucial = PATTERNS[name]
    feeds = {"x": normal(2, 3, 37, scale=2)}
    case = graph(body, feeds, SCALARS, opset=17)
    assert steps(case) == [fused]
    case.matches_ort()
    for miss in (2 * SCALARS[crucial], np.full((1, 1, 1, 1), SCALARS[crucial], np.float32)):
        graph(body.replace("[2]", "[-1]"), feeds, SCALARS | {crucial: miss}, opset=17).matches_ort()
