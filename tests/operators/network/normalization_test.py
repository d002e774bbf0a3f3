import numpy as np
import pytest

from tests.operators.network.nodes import floats, ints, node, normal


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5), (2, 3, 4, 5)])
def test_batch_norm(shape):
    inputs = normal(*shape), normal(3), normal(3, seed=1), normal(3, seed=2), floats(1, 2, 3)
    node("BatchNormalization", *inputs, constants=[1, 2, 3, 4]).matches_ort()
    node("BatchNormalization", *inputs, training_mode=1, outputs=3).matches_specification()


def test_batch_norm_per_element():
    parameters = [np.abs(normal(3, 4, seed=seed)) for seed in range(4)]
    node("BatchNormalization", normal(2, 3, 4), *parameters, opset=7, spatial=0).matches_ort()


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_layer_norm(axis):
    x = normal(2, 3, 37)
    scale, bias = normal(*x.shape[axis:], seed=1), normal(*x.shape[axis:], seed=2)
    node("LayerNormalization", x, scale, bias, axis=axis, outputs=3).matches_ort()
    node("LayerNormalization", x, scale, bias, axis=axis, opset=12).matches_ort()
    node("RMSNormalization", x, scale, axis=axis, opset=23).matches_ort()
    node("SimplifiedLayerNormalization", x, scale, axis=axis).matches_ort()


def test_simplified_layer_norm_gives_its_inverse_deviation():
    x = normal(3, 8)
    inverse = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(1e-5))
    node("SimplifiedLayerNormalization", x, np.ones(8, np.float32), outputs=2).expect(
        x * inverse, inverse
    )


@pytest.mark.parametrize("spatial", [(2,), (7, 5), (4099,), (3, 5, 200)])
@pytest.mark.parametrize("mean", [0, 30])
def test_instance_and_group_norm(spatial, mean):
    x = normal(2, 6, *spatial) + np.float32(mean)
    scale, bias = normal(6), normal(6, seed=1)

    def expected(groups, scale, bias):
        grouped = x.astype(np.float64).reshape(2, groups, -1)
        y = (grouped - grouped.mean(-1, keepdims=True)) / np.sqrt(
            grouped.var(-1, keepdims=True) + 1e-5
        )
        y = y.reshape(2, len(scale), -1) * scale[:, None] + bias[:, None]
        return y.reshape(x.shape).astype(np.float32)

    case = node("InstanceNormalization", x, scale, bias)
    case.expect(expected(6, scale, bias))
    assert case.is_tuned()
    node("GroupNormalization", x, scale, bias, num_groups=2).expect(expected(2, scale, bias))
    node("GroupNormalization", x, scale[:2], bias[:2], num_groups=2, opset=18).expect(
        expected(2, scale[:2], bias[:2])
    )


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_lp_norm(p, axis):
    x = normal(3, 4, 5)
    x[0, 0] = 0
    node("LpNormalization", x, p=p, axis=axis, opset=13).matches_ort()


def test_lrn_and_mean_variance_norm():
    x = normal(2, 7, 3, 4, scale=5)
    node("LRN", x, size=5, alpha=0.1).matches_ort()
    node("LRN", x, size=3, alpha=0.1, beta=0.4, bias=2.0).matches_ort()
    node("MeanVarianceNormalization", x).matches_ort()
    node("MeanVarianceNormalization", x, axes=[1, 2]).matches_ort()


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_softmax(op_type, opset, axis):
    node(op_type, normal(2, 3, 19, scale=30), opset=opset, axis=axis).matches_ort()


def test_softmax_keeps_nan():
    x = floats(0, np.nan, 1, -np.inf, -np.inf, -np.inf, 0, -np.inf, 0).reshape(3, 3)
    node("Softmax", x).expect(floats(*[np.nan] * 6, 0.5, 0, 0.5).reshape(3, 3))


@pytest.mark.parametrize("op_type", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses(op_type, reduction):
    inputs = normal(2, 4, 3), ints(0, 3, -100, 2, 2, 1).reshape(2, 3), floats(1, 2, 3, 4)
    node(op_type, *inputs, reduction=reduction, ignore_index=-100).matches_specification()


def test_bad_normalizations():
    x = normal(2, 6, 4)
    node("InstanceNormalization", x, normal(5), normal(6)).fails(r"scale.*\[6\]")
    node("GroupNormalization", x, normal(6), normal(6), num_groups=4).fails("does not divide")
    node("LayerNormalization", x, normal(5)).fails("scale")
    node("BatchNormalization", x, normal(6), normal(6), normal(6), normal(2)).fails("variance")
    node("Softmax", x, axis=3).fails("axis")
