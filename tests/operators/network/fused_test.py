"""The fused operators that ONNX Runtime's optimisers write."""

import functools
import itertools

import numpy as np
import pytest

from tests.operators.network.nodes import MICROSOFT, ints, node, normal

microsoft = functools.partial(node, domain=MICROSOFT)


@pytest.mark.parametrize(
    "op_type, bias",
    [
        ("Gelu", None),
        ("BiasGelu", normal(9)),
        ("FastGelu", None),
        ("FastGelu", normal(9)),
        ("QuickGelu", None),
    ],
)
def test_gelu(op_type, bias):
    microsoft(op_type, normal(2, 3, 9, scale=3), bias).matches_ort()


@pytest.mark.parametrize("flags", list(itertools.product([0, 1], repeat=4)))
def test_fused_matmul(flags):
    attributes = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags))
    microsoft(
        "FusedMatMul", normal(5, 5, 5, 5), normal(5, 5, 5, 5, seed=1), alpha=0.5, **attributes
    ).matches_ort()


@pytest.mark.parametrize("constants", [[], [1]])
def test_fused_matmul_by_transposed_weights(constants):
    microsoft(
        "FusedMatMul", normal(2, 3, 5), normal(7, 5), transB=1, constants=constants
    ).matches_ort()


@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Relu"},
        {"activation": "LeakyRelu", "activation_alpha": 0.2},
        {"activation": "HardSigmoid", "activation_alpha": 0.2, "activation_beta": 0.4},
    ],
)
def test_fused_gemm(activation):
    microsoft(
        "FusedGemm", normal(3, 5), normal(7, 5), normal(7), transB=1, **activation
    ).matches_ort()


@pytest.mark.parametrize(
    "activation, parameters",
    [
        ("Relu", None),
        ("Tanh", None),
        ("Clip", [0.0, 1.5]),
        ("LeakyRelu", [0.2]),
        ("HardSigmoid", [0.2, 0.4]),
    ],
)
@pytest.mark.parametrize("addend", [None, normal(1, 4, 5, 5)])
def test_fused_conv(activation, parameters, addend):
    inputs = normal(1, 3, 5, 5), normal(4, 3, 3, 3), normal(4), addend
    microsoft(
        "FusedConv",
        *inputs,
        pads=[1] * 4,
        constants=[1, 2],
        activation=activation,
        activation_params=parameters,
    ).matches_ort()


@pytest.mark.parametrize("skip", [(2, 3, 9), (1, 3, 9), (3, 9)])
@pytest.mark.parametrize("bias", [None, normal(9, seed=3)])
def test_skip_layer_norm(skip, bias):
    inputs = normal(2, 3, 9), normal(*skip, seed=1), normal(9)
    outputs = [True, False, False, True]
    microsoft(
        "SkipLayerNormalization", *inputs, normal(9, seed=2), bias, outputs=outputs
    ).matches_ort()
    microsoft(
        "SkipSimplifiedLayerNormalization", *inputs, bias, outputs=outputs, epsilon=0.1
    ).matches_ort()


@pytest.mark.parametrize("complete", [False, True])
def test_embed_layer_norm(complete):
    tokens = ints(3, 1, 4, 1, 5, 9, dtype=np.int32).reshape(2, 3)
    inputs = [
        tokens,
        tokens % 2,
        normal(10, 8),
        normal(12, 8),
        normal(2, 8),
        normal(8),
        normal(8, seed=1),
        tokens % 2,
        tokens + 1,
    ]
    if not complete:
        inputs[1] = inputs[4] = inputs[7] = inputs[8] = None
    microsoft("EmbedLayerNormalization", *inputs, outputs=3).matches_ort()
