import itertools

import numpy as np
import pytest

from tests.operators.network.nodes import node, normal


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "a, b",
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 1, 7, 33), (3, 33, 19)),
        ((16, 0), (0, 16)),
        ((0, 3, 4), (4, 2)),
    ],
)
def test_matmul(a, b, dtype):
    a, b = normal(*a, dtype=dtype), normal(*b, dtype=dtype, seed=1)
    node("MatMul", a, b).expect(np.asarray(a @ b))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_integer_products_are_exact(dtype):
    a = np.array([[np.iinfo(dtype).max // 7, 1], [3, 5]], dtype)
    b = np.array([[3, 1], [1, 2]], dtype)
    node("MatMul", a, b).expect(a @ b)
    node("Gemm", a, b, b, alpha=2.0, beta=3.0).expect(2 * (a @ b) + 3 * b)
    node("Einsum", a, b, equation="ij,jk").expect(a @ b)


@pytest.mark.parametrize("ta, tb", list(itertools.product([0, 1], repeat=2)))
@pytest.mark.parametrize("c", [None, (), (7,), (3, 1), (3, 7)])
def test_gemm(ta, tb, c):
    a, b = normal(*(3, 5)[:: 1 - 2 * ta]), normal(*(5, 7)[:: 1 - 2 * tb])
    c = None if c is None else normal(*c)
    node("Gemm", a, b, c, transA=ta, transB=tb, alpha=0.5, beta=2.0).matches_ort()


def test_gemm_ignores_c_if_beta_is_zero():
    node("Gemm", normal(2, 3), normal(3, 4), np.full(4, np.nan, np.float32), beta=0.0).matches_ort()


def test_det():
    x = normal(2, 3, 6, 6, dtype=np.float64)
    x[0, 0, :, 0] = 0
    node("Det", x).expect(np.linalg.det(x), tolerance=1e-12)


SIZES = {"b": 2, "h": 3, "i": 17, "j": 35, "k": 6, "l": 400, "m": 300, "z": 0, "o": 1, "I": 4}


@pytest.mark.parametrize(
    "equation",
    [
        "ij->ji",
        "ij->i",
        "ij->j",
        "ij->",
        "ii",
        "ii->i",
        "bii->bi",
        "jI",
        "i,i",
        "i,j",
        "ij,j",
        "ij,i",
        "ij,jk",
        "ij,kj->ki",
        "ij,ij->ij",
        "ij,ij->i",
        "lj,jm",
        "lj,mj->ml",
        "bihj,bkhj->bhik",
        "bhik,bkhj->bihj",
        "bihj,hjk->bik",
        "bij,jhk->bihk",
        "bihj,jhk->kib",
        "ij,k->i",
        "bihj->jb",
        "bij,jb->ibj",
        "iz,zj",
        "ioj,jko->iko",
        "ij,jk,kh",
        "ij,ik,ih,i->jkh",
        "bik,bjhk->bihj",
        "...ij,...jk",
        "i...,j...->j...i",
        "...i->...",
        ",ij->ij",
    ],
)
def test_einsum(equation):
    terms = equation.split("->")[0].split(",")
    shapes = [
        [SIZES[label] for label in term.replace("...", "bh"[i:])] for i, term in enumerate(terms)
    ]
    inputs = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
    expected = np.einsum(equation, *(x.astype(np.float64) for x in inputs))
    case = node("Einsum", *inputs, equation=equation)
    case.expect(np.asarray(expected, np.float32))
    assert case.is_tuned()


def test_einsum_broadcasts_an_axis_of_one():
    a, b = normal(1, 5, 6), normal(3, 6, 7)
    node("Einsum", a, b, equation="bij, bjk -> bik").expect(a @ b)


@pytest.mark.parametrize(
    "equation, message",
    [
        ("ij,jk", "axis 0 must be 3"),
        ("ijk,kl", "differ in rank"),
        ("ijk,lm", "perm"),
        ("ii,kl", "not square"),
        ("ij", "1 terms for 2 inputs"),
        ("i.j,kl", "letters"),
        ("ij,kl->ii", "once"),
        ("ij,kl->z", "in an input"),
    ],
)
def test_bad_equations(equation, message):
    node("Einsum", normal(2, 3), normal(4, 5), equation=equation).fails(message)


def test_bad_products():
    node("MatMul", normal(2, 3), normal(4, 5)).fails(r"\[2,3\] by \[4,5\]")
    node("MatMul", normal(2, 2, 3), normal(3, 3, 5)).fails("do not broadcast")
    node("Gemm", normal(2, 3), normal(3, 5), normal(4)).fails(r"broadcast to \[2,5\]")
    node("Det", normal(2, 3)).fails("square")
