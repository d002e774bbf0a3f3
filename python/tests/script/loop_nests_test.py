"""Nests that run as one sweep or two rows at a time, and near misses that must not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ortolan.script import BasePyModule
from ortolan.script import ir as I
from ortolan.script import tir as T

Matrix = T.Buffer(("m", "n"), "float32")
Column = T.Buffer(("m",), "float32")
Row = T.Buffer(("n",), "float32")
Cube = T.Buffer(("l", "m", "n"), "float32")


@I.ir_module
class Nests(BasePyModule):
    @T.prim_func
    def flat(a: Cube, out: Cube):
        for i in T.parallel(a.shape[0]):
            for j, k in T.grid(a.shape[1], a.shape[2]):
                doubled = a[i, j, k] * 2
                out[i, j, k] = doubled + 1

    @T.prim_func
    def uses_its_indices(a: Matrix, column: Column, row: Row, out: Matrix):
        for i, j in T.grid(a.shape[0], a.shape[1]):
            out[i, j] = a[i, j] + column[i] + row[j]

    @T.prim_func
    def skips_a_column(a: Matrix, out: Matrix):
        for i, j in T.grid(a.shape[0], a.shape[1] - 1):
            out[i, j] = a[i, j]

    @T.prim_func
    def row_statistics(a: Matrix, row: Row, products: Column, ranges: Column):
        for i in range(a.shape[0]):
            total = T.float32(i)
            last = T.float32(0)
            ranges[i] = -1e9
            for j in range(a.shape[1]):
                last = a[i, j]
                total += last * row[j]
                ranges[i] = T.max(ranges[i], last)
            products[i] = total
            ranges[i] -= last

    @T.prim_func
    def running_sums(a: Matrix, out: Column):
        for i in range(1, a.shape[0]):
            total = out[i - 1]
            for j in range(a.shape[1]):
                total += a[i, j]
            out[i] = total


@pytest.fixture(scope="module")
def module():
    return Nests()


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return np.random.default_rng(0).integers(-8, 9, shape).astype(np.float32)


SHAPES = [(1, 1), (5, 3), (3, 40), (401, 333), (2, 70_001)]


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (2, 3, 0), (3, 5, 7), (131, 67, 129)])
def test_a_flat_nest_covers_each_element(module, shape):
    a = whole_numbers(*shape)
    assert_array_equal(module.call_tir("flat", [a]), a * 2 + 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_other_nests_keep_their_rows(module, shape):
    a, column, row = whole_numbers(*shape), whole_numbers(shape[0]), whole_numbers(shape[1])
    actual = module.call_tir("uses_its_indices", [a, column, row])
    assert_array_equal(actual, a + column[:, None] + row)
    assert_array_equal(module.call_tir("skips_a_column", [a]), np.pad(a[:, :-1], [(0, 0), (0, 1)]))


@pytest.mark.parametrize("shape", SHAPES)
def test_each_row_has_its_own_locals(module, shape):
    a, row = whole_numbers(*shape), whole_numbers(shape[1])
    products, ranges = module.call_tir("row_statistics", [a, row])
    assert_allclose(products, a @ row + np.arange(len(a)), rtol=0)
    assert_array_equal(ranges, a.max(1) - a[:, -1])


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_that_depend_on_each_other_run_in_order(module, shape):
    a = whole_numbers(*shape)
    assert_array_equal(module.call_tir("running_sums", [a]), a.sum(1).cumsum() - a[0].sum())
