"""Convolutions and pooling."""

import numpy as np
import pytest

from tests.operators.network.nodes import floats, ints, node, normal, parse


def random_window(seed):
    """Returns the spatial shape, and attributes that fit it."""
    rng = np.random.default_rng(seed)
    rank = seed % 3 + 1
    kernel = rng.integers(1, 4, rank)
    attributes = {"kernel_shape": kernel.tolist(), "strides": rng.integers(1, 4, rank).tolist()}
    if seed % 4 == 0:
        attributes["auto_pad"] = ["SAME_UPPER", "SAME_LOWER", "VALID"][rng.integers(3)]
        attributes["strides"] = np.minimum(attributes["strides"], kernel).tolist()
    else:
        attributes["dilations"] = rng.integers(1, 3, rank).tolist()
        attributes["pads"] = rng.integers(0, np.tile(kernel, 2)).tolist()
    return rng.integers(5, 10, rank).tolist(), attributes


@pytest.mark.parametrize("seed", range(24))
def test_conv(seed):
    spatial, attributes = random_window(seed)
    group = [1, 2, 6, 1, 3][seed % 5]
    weights = normal(12, 6 // group, *attributes["kernel_shape"])
    constants = [1, 2] if seed % 7 else []
    node(
        "Conv",
        normal(2, 6, *spatial),
        weights,
        normal(12),
        group=group,
        constants=constants,
        **attributes,
    ).matches_ort()


@pytest.mark.parametrize("seed", range(24))
def test_conv_transpose(seed):
    spatial, attributes = random_window(seed)
    group = [1, 2, 6, 1, 3][seed % 5]
    if seed % 2:
        attributes["output_padding"] = [stride - 1 for stride in attributes["strides"]]
    inputs = normal(2, 6, *spatial), normal(6, 2, *attributes["kernel_shape"]), normal(2 * group)
    constants = [1, 2] if seed % 7 else []
    node("ConvTranspose", *inputs, group=group, constants=constants, **attributes).matches_ort()


@pytest.mark.parametrize("shape", [[8, 10], [9, 12], [7, 9]])
def test_conv_transpose_to_a_shape(shape):
    node(
        "ConvTranspose", normal(1, 2, 4, 5), normal(2, 3, 3, 3), strides=[2, 2], output_shape=shape
    ).matches_ort()


def test_deform_conv():
    inputs = (
        normal(2, 4, 6, 7),
        normal(6, 2, 2, 3),
        normal(2, 24, 3, 7),
        normal(6),
        normal(2, 12, 3, 7),
    )
    node(
        "DeformConv",
        *inputs,
        group=2,
        offset_group=2,
        kernel_shape=[2, 3],
        strides=[2, 1],
        pads=[0, 1, 0, 1],
    ).matches_specification()


def test_deform_conv_without_offsets_is_conv():
    x, weights = normal(1, 5, 19, 23), normal(9, 5, 3, 3)
    case = node(
        "DeformConv",
        x,
        weights,
        np.zeros((1, 18, 15, 21), np.float32),
        dilations=[2, 1],
        constants=[1],
    )
    case.expect(*node("Conv", x, weights, dilations=[2, 1]).from_ort())
    assert case.is_tuned()


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.complex64])
def test_col2im(dtype):
    columns = np.round(normal(2, 12, 21, scale=9))
    arguments = ints(6, 7), ints(2, 3)
    attributes = {"strides": [2, 1], "pads": [0, 1, 0, 1]}
    [expected] = node("Col2Im", columns, *arguments, **attributes).from_ort()
    node("Col2Im", columns.astype(dtype), *arguments, **attributes).expect(expected.astype(dtype))


@pytest.mark.parametrize("seed", range(24))
def test_pooling(seed):
    spatial, attributes = random_window(seed)
    attributes["ceil_mode"] = seed // 12 if "pads" in attributes else 0
    x = normal(2, 5, *spatial)
    node("MaxPool", x, **attributes).matches_ort()
    node("MaxPool", x, outputs=2, storage_order=seed % 2, **attributes).matches_ort()
    node("MaxPool", (20 * x).astype(np.int8), **attributes).matches_ort()
    average = node("AveragePool", x, count_include_pad=seed % 2, **attributes)
    # ONNX Runtime 1.24 miscounts the pads of some dilated windows in three dimensions.
    average.matches_specification() if len(spatial) == 3 else average.matches_ort()
    node("LpPool", x, p=3, **attributes).matches_ort()


@pytest.mark.parametrize(
    ("op_type", "result"), [("GlobalMaxPool", -np.inf), ("GlobalAveragePool", np.nan)]
)
def test_a_global_pool_of_nothing_is_a_reduction_of_nothing(op_type, result):
    x, expected = normal(2, 3, 0), np.full((2, 3, 1), result, np.float32)
    node(op_type, x).expect(expected)
    parse(f"g (float[N, C, L] x) => (y) {{ y = {op_type}(x) }}", x=x).expect(expected)


@pytest.mark.parametrize("op_type", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
def test_global_pooling(op_type):
    node(op_type, normal(2, 3, 5, 7), opset=13).matches_ort()


def test_average_counts_pads_but_not_what_ceil_mode_adds():
    x = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    case = node(
        "AveragePool",
        x,
        opset=18,
        kernel_shape=[3, 3],
        strides=[2, 2],
        pads=[1] * 4,
        ceil_mode=1,
        count_include_pad=1,
    )
    case.expect(floats(14 / 9, 30 / 9, 2, 57 / 9, 11, 6, 4.5, 7.5, 4).reshape(1, 1, 3, 3))


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool"])
def test_a_pooling_window_may_overhang_a_short_input(op_type):
    node(op_type, normal(1, 4, 2, 8), opset=12, kernel_shape=[3, 2], strides=[3, 2]).matches_ort()


@pytest.mark.parametrize("position", range(4))
def test_max_pool_keeps_nan(position):
    x = np.where(np.arange(4) == position, np.nan, normal(4)).reshape(1, 1, 2, 2)
    node("MaxPool", x, kernel_shape=[2, 2]).expect(floats(np.nan).reshape(1, 1, 1, 1))


def test_max_unpool_restores_an_odd_shape():
    x = normal(2, 3, 5, 7)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled, indices = node("MaxPool", x, outputs=2, **window).from_ort()
    expected = np.zeros_like(x)
    expected.flat[indices] = pooled
    node("MaxUnpool", pooled, indices, ints(*x.shape), **window).expect(expected)
    node("MaxUnpool", pooled, indices + 999, **window).fails("outside the output")


@pytest.mark.parametrize(
    "attributes, message",
    [
        ({"strides": [0, 1]}, "strides"),
        ({"strides": [1]}, "2 values"),
        ({"pads": [-1, 0, 0, 0]}, "pads"),
        ({"pads": [2**62] * 4}, "pads"),
        ({"dilations": [2**47, 1]}, "too large"),
        ({"dilations": [3, 1]}, "does not fit"),
        ({"group": 0}, "group"),
        ({"group": 2}, "need 4 channels"),
        ({"kernel_shape": [2, 2]}, "kernel_shape"),
        ({"auto_pad": "SOME"}, "auto_pad"),
    ],
)
def test_bad_windows(attributes, message):
    node("Conv", normal(1, 2, 5, 5), normal(4, 2, 3, 3), constants=[1], **attributes).fails(message)
