"""The tuned kernels and rewrites that speech synthesis leans on."""

import numpy as np
import pytest

from tests.operators.network.nodes import node, normal, parse


@pytest.mark.parametrize("kernel", [4, 5, 6, 7, 9, 11, 13])
@pytest.mark.parametrize(
    "batch, length, dilation",
    [(1, 70, 1), (9, 45, 1), (2, 150, 3), (1, 1700, 1), (1, 3001, 5), (5, 500, 12)],
)
def test_long_kernels(kernel, batch, length, dilation):
    channels, filters = (19, 70) if kernel % 3 else (32, 24)
    inputs = normal(batch, channels, length), normal(filters, channels, kernel), normal(filters)
    pads = [dilation * (kernel // 2), 1]
    node("Conv", *inputs, dilations=[dilation], pads=pads, constants=[1, 2]).matches_ort()


@pytest.mark.parametrize("image, kernel", [((90, 1), (5, 1)), ((3, 90), (1, 7)), ((90, 2), (5, 1))])
def test_long_kernels_in_two_axes(image, kernel):
    node("Conv", normal(2, 16, *image), normal(24, 16, *kernel), constants=[1]).matches_ort()


@pytest.mark.parametrize("length", [80, 2000])
@pytest.mark.parametrize("dilation", [1, 3])
@pytest.mark.parametrize("tail", ["Relu", "Tanh"])
def test_long_kernels_with_a_tail(length, dilation, tail):
    text = f"""g (float[2, 24, N] x) => (y) {{
        h = Conv<dilations = [{dilation}], pads = [{3 * dilation}, {3 * dilation}]>(x, w)
        s = Add(h, x)
        y = {tail}(s)
    }}"""
    parse(text, {"w": normal(24, 24, 7, scale=0.05)}, x=normal(2, 24, length)).matches_ort()


@pytest.mark.parametrize("filters", [1, 3])
@pytest.mark.parametrize(
    "image, kernel, attributes",
    [
        ((300,), (7,), {"pads": [3, 3]}),
        ((5,), (7,), {"pads": [9, 3]}),
        ((9, 50), (3, 3), {"pads": [1, 2, 0, 1], "strides": [1, 2]}),
        ((9, 50), (2, 4), {"pads": [1, 2, 0, 1], "dilations": [2, 3]}),
    ],
)
def test_few_filters(filters, image, kernel, attributes):
    inputs = normal(2, 19, *image), normal(filters, 19, *kernel), normal(filters)
    node("Conv", *inputs, constants=[1, 2], **attributes).matches_ort()


@pytest.mark.parametrize("rank", [1, 2])
def test_depthwise_conv_transpose(rank):
    inputs = normal(2, 5, *[6, 9][:rank]), normal(5, 1, *[3, 4][:rank]), normal(5)
    attributes = {"strides": [2] * rank, "pads": [1] * 2 * rank, "output_padding": [1] * rank}
    node("ConvTranspose", *inputs, group=5, constants=[1], **attributes).matches_ort()


NORMALIZATIONS = [
    "n = InstanceNormalization(h, scale, bias)",
    "n = GroupNormalization<num_groups = 5>(h, scale, bias)",
    "n = LayerNormalization<axis = 2>(h, one)",
    # These cannot be split into statistics per channel.
    "n = LayerNormalization<axis = 1>(h, one)",
    "n = RMSNormalization<axis = 2>(h, one)",
]


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
@pytest.mark.parametrize("shape", [(1, 4, 700), (3, 4, 5), (2, 4, 7, 9)])
def test_normalization_between_convolutions(normalization, shape):
    ones = [1] * (len(shape) - 2)
    text = f"""g (float{list(shape)} x) => (y) {{
        h = Conv(x, up, offset)
        {normalization}
        y = Conv(n, down)
    }}"""
    constants = {
        "up": normal(135, 4, *ones),
        "offset": normal(135, scale=3),
        "down": normal(6, 135, *ones),
        "scale": normal(135, seed=1),
        "bias": normal(135, seed=2),
        "one": np.float32(1),
    }
    case = parse(text, constants, opset=23, x=normal(*shape))
    case.matches_specification()
    if normalization in NORMALIZATIONS[:3]:
        assert [each.op_type for each in case.session("onednn").placements()].count(
            "Transpose"
        ) == 2
