"""Matrix products and attention, at awkward sizes."""

import numpy as np
import pytest

from tests.operators.network.nodes import assert_close, node, normal
from tests.tuned.graphs import graph, matches_reference, steps


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_matmul(constant, seed):
    rng = np.random.default_rng(seed)
    m, k, n = (int(rng.choice([1, 2, 3, 7, 17, 65, 200, 517])) for _ in range(3))
    a_batch, b_batch = [((), ()), ((2,), ()), ((3, 1), (2,))][seed % 3]
    a, b = normal(*a_batch, m, k), normal(*b_batch, k, n, seed=1)
    case = node("MatMul", a, b, constants=[1] if constant else [])
    expected = (a.astype(np.float64) @ b).astype(np.float32)
    for threads in (1, 3, 16):
        assert_close(case.session("onednn", threads).run(None, case.feeds)[0], expected)


# With wide weights, some processors take another method for a few rows.
@pytest.mark.parametrize("columns, few", [(90, [(1, 1), (5, 2)]), (400, [(20, 2)])])
def test_a_rows_bits_depend_neither_on_the_batch_nor_on_the_threads(columns, few):
    x = normal(300, 700)
    case = node("MatMul", x, normal(700, columns), constants=[1])
    whole = case.session("onednn", 1).run(None, case.feeds)[0]
    for rows, threads in [*few, (50, 3), (300, 7)]:
        part = case.session("onednn", threads).run(None, {"x0": x[:rows]})[0]
        np.testing.assert_array_equal(part, whole[:rows])


def test_a_wide_product_has_its_epilogue_in_rows_of_every_kind():
    x = normal(45, 1300)
    x[::4] = np.eye(1300)[:12]
    x[7] = 0
    graph(
        "m = MatMul(x, w) b = Add(m, bias) s = Add(b, z) y = Relu(s)",
        {"x": x, "z": normal(45, 150)},
        {"w": normal(1300, 150, scale=0.03), "bias": normal(150)},
    ).matches_ort()


def test_one_hot_rows_pick_weights_exactly():
    weights = normal(200, 300)
    case = node("MatMul", np.eye(200, dtype=np.float32), weights, constants=[1])
    case.expect(weights, tolerance=0)


HEADS = """qt = Transpose<perm = [0, 2, 1, 3]>(q) kt = Transpose<perm = [0, 2, 3, 1]>(k)
    vt = Transpose<perm = [0, 2, 1, 3]>(v)"""
SCORES = {
    "divided": "r = MatMul(qt, kt) d = Div(r, c) s = Add(d, mask)",
    "factors": "a = Mul(qt, f) b = Mul(f, kt) r = MatMul(a, b) s = Add(mask, r)",
}
WEIGHTS = {
    "plain": "p = Softmax<axis = 3>(s)",
    "guarded": "o = Softmax(s) n = IsNaN(o) p = Where(n, zero, o)",
}


def attention(queries, keys, mask, scores="divided", weights="plain", outputs=("y",)):
    feeds = {
        "q": normal(2, queries, 3, 20),
        "k": normal(2, keys, 3, 20, seed=1),
        "v": normal(2, keys, 3, 13),
        "mask": mask.astype(np.float32),
    }
    body = f"""{HEADS} {SCORES[scores]} {WEIGHTS[weights]}
        g = ReduceMax<keepdims = 0>(c) f = Sqrt(g)
        z = MatMul(p, vt) y = Transpose<perm = [0, 2, 1, 3]>(z)"""
    return graph(body, feeds, {"c": 2.0, "zero": 0.0}, outputs)


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 70), (5, 3), (100, 131)])
@pytest.mark.parametrize("low", [np.finfo(np.float32).min, -np.inf, -1e4])
def test_exported_attention(scores, weights, queries, keys, low):
    padding = np.arange(keys) >= np.array([keys // 2 + 1, keys]).reshape(2, 1, 1, 1)
    causal = np.arange(keys) > np.arange(queries)[:, None]
    for masked in (padding, causal, np.zeros((queries, 1), bool)):
        case = attention(queries, keys, np.where(masked, low, 0), scores, weights)
        assert steps(case) == ["Attention"]
        case.matches_ort()


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("low", [np.finfo(np.float32).min, -np.inf])
def test_a_query_with_every_key_masked(weights, low):
    mask = np.zeros((9, 40))
    mask[:, 30:] = mask[4] = low
    matches_reference(attention(9, 40, mask, weights=weights))


@pytest.mark.parametrize("operand", ["k", "v"])
def test_nan_shows_through_the_mask(operand):
    case = attention(9, 40, np.where(np.arange(40) > 9, np.finfo(np.float32).min, 0))
    case.feeds[operand][0, 33, 1, 2] = np.nan
    matches_reference(case)


def test_the_mask_may_widen_the_scores():
    attention(1, 6, normal(4, 6)).matches_ort()


@pytest.mark.parametrize("exposed", ["qt", "r", "d", "s", "p", "z"])
def test_attention_whose_intermediate_is_an_output(exposed):
    attention(7, 9, normal(9), outputs=("y", exposed)).matches_ort()


@pytest.mark.parametrize("rows", [1, 17, 300])
def test_products_of_one_input_run_as_one_step(rows):
    case = graph(
        """a = MatMul(x, wq) q = Add(a, b) k = MatMul(x, wk) v = Gemm<transB = 1>(x, wv)
           c = MatMul(x, wk2) y = Relu(c)""",
        {"x": normal(rows, 70)},
        {
            "wq": normal(70, 600),
            "b": normal(600),
            "wk": normal(70, 33),
            "wv": normal(130, 70),
            "wk2": normal(70, 33) + 1,
        },
        outputs=["q", "k", "v", "y"],
    )
    assert sorted(steps(case)) == ["MatMul+Relu", "MatMul|MatMul|Gemm"]
    for threads in (1, 3, 16):
        outputs = case.session("onednn", threads).run(None, case.feeds)
        for actual, expected in zip(outputs, case.from_ort(), strict=True):
            assert_close(actual, expected)
