"""Generators, random ones included."""

import numpy as np
import onnx
import pytest

from tests.operators.network.nodes import floats, ints, node


def draws(case, runs=1):
    session = case.session("onednn")
    return [session.run(None, case.feeds)[0] for _ in range(runs)]


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.float32, np.int64])
def test_constant_of_shape(dtype):
    value = onnx.numpy_helper.from_array(np.ones(1, dtype))
    for shape in (), (0, 2), (3,), (301, 303):
        node("ConstantOfShape", ints(*shape), value=value).expect(np.ones(shape, dtype))


def test_ranges():
    top = np.iinfo(np.int64).max
    node("Range", *ints(-top, top, top)).expect(ints(-top, 0))
    node("Range", *ints(10, 3, -3)).expect(ints(10, 7, 4))
    node("Range", *ints(3, 10, -3)).expect(ints())
    node("Range", *floats(0, 1, 0.1)).matches_ort()
    node("Range", *ints(0, 1, 0)).fails("delta is 0")
    node("Range", *floats(0, np.inf, 1)).fails("too many")
    node("Range", *floats(0, np.nan, 1)).fails("too many")


def test_seeded_draws_match_ort():
    node("RandomUniform", shape=[5, 7], low=-2.0, high=3.0, seed=4.0, opset=21).matches_ort()
    node(
        "RandomNormalLike", np.zeros(34, np.float32), mean=1.0, scale=2.0, seed=4.0, opset=21
    ).matches_ort()


def test_each_run_draws_anew_and_a_seed_repeats_the_series():
    seeded, free = node("RandomNormal", shape=[9], seed=1.0), node("RandomNormal", shape=[9])
    first, second = draws(seeded, 2)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(draws(seeded, 2), [first, second])
    assert not np.array_equal(draws(free), draws(free))


def test_bernoulli_gives_one_with_the_probability():
    (ones,) = draws(node("Bernoulli", np.tile(floats(0, 0.2, 1), (5000, 1)), seed=1.0))
    np.testing.assert_allclose(ones.mean(0), [0, 0.2, 1], rtol=0.1)


def test_multinomial_follows_the_logits():
    logits = np.float32([[-np.inf, 500, 500 + np.log(3), -np.inf]])
    (classes,) = draws(node("Multinomial", logits, sample_size=5000, seed=1.0))
    np.testing.assert_allclose(
        np.bincount(classes[0], minlength=4) / 5000, [0, 0.25, 0.75, 0], rtol=0.1
    )


def test_dropout_in_training_mode_keeps_the_mean():
    (y,) = draws(node("Dropout", np.ones(9000, np.float32), np.float32(0.75), np.True_, seed=1))
    assert set(y) == {0, 4}
    assert y.mean() == pytest.approx(1, rel=0.1)
