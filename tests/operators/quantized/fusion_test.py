"""The rewrites of quantised patterns, and their near misses, against the graph as written."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import ortolan
from tests.operators.network.nodes import Case, assert_close, declare, ints, normal
from tests.operators.quantized.levels import assert_same_but_for_ties, levels, scales


class Builder:
    def __init__(self):
        self.nodes, self.constants, self.feeds = [], [], {}

    def input(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        return name

    def __call__(self, op_type, *inputs, outputs=1, **attributes):
        """An input is a name, or an array that becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op_type, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def _constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def case(self, *outputs):
        inputs = [declare(name, array) for name, array in self.feeds.items()]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "pattern", inputs, results, self.constants)
        return Case(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10),
            self.feeds,
        )

    def check(self, output):
        """Returns the operators that are left, apart from transposes."""
        self._compare(self.case(output))
        for each in self.nodes[:-1]:
            self._compare(self.case(output, each.output[0]))
        placements = self.case(output).session("onednn").placements()
        return [each.op_type for each in placements if each.op_type != "Transpose"]

    @staticmethod
    def _compare(case):
        options = ortolan.SessionOptions()
        options.graph_optimization_level = ortolan.GraphOptimizationLevel.ORT_DISABLE_ALL
        plain = ortolan.InferenceSession(case.model, options, backend="reference")
        results = case.session("onednn", 2).run(None, case.feeds)
        for actual, expected in zip(results, plain.run(None, case.feeds), strict=True):
            (assert_same_but_for_ties if expected.dtype.itemsize == 1 else assert_close)(
                actual, expected
            )


X = np.float32(0.021), np.uint8(117)
Y = np.float32(0.37), np.uint8(90)


def dequantized_input(build, *shape, parameters=X):
    return build(
        "DequantizeLinear",
        build.input(levels(*shape, dtype=parameters[1].dtype, seed=len(build.feeds))),
        *parameters,
    )


def convolution(build, x, axis=0, bias_factor=1):
    w = build(
        "DequantizeLinear",
        levels(6, 6, 3, 3, dtype=np.int8),
        scales(6),
        np.zeros(6, np.int8),
        axis=axis,
    )
    bias = build(
        "DequantizeLinear",
        levels(6, dtype=np.int32, bits=15),
        scales(6) * X[0] * np.float32(bias_factor),
        axis=0,
    )
    return build("Conv", x, w, bias, pads=[1, 1, 1, 1])


@pytest.mark.parametrize(
    "clamp",
    [
        [],
        ["Relu"],
        ["Clip", np.float32(-3), np.float32(6)],
        ["Clip", "", np.float32(6)],
        ["Clip", np.float32(6), np.float32(1)],
    ],
)
def test_convolution(clamp):
    build = Builder()
    y = convolution(build, dequantized_input(build, 2, 6, 7, 5))
    if clamp:
        y = build(clamp[0], y, *clamp[1:])
    assert build.check(build("QuantizeLinear", y, *Y)) == ["QLinearConv"]


def test_bias_of_another_scale():
    build = Builder()
    y = convolution(build, dequantized_input(build, 2, 6, 7, 5), bias_factor=1.5)
    assert build.check(build("QuantizeLinear", y, *Y)) == ["QLinearConv"]


def test_weights_scaled_by_input_channel_stay_float():
    build = Builder()
    y = convolution(build, dequantized_input(build, 2, 6, 7, 5), axis=1)
    assert "QLinearConv" not in build.check(build("QuantizeLinear", y, *Y))


def test_output_scaled_by_channel_is_quantized_apart():
    build = Builder()
    y = convolution(build, dequantized_input(build, 2, 6, 7, 5))
    assert build.check(build("QuantizeLinear", y, scales(6, about=0.4), levels(6))) == [
        "QLinearConv",
        "QuantizeLinear",
    ]


@pytest.mark.parametrize("zero", [np.uint8(90), np.int8(-20)])
def test_residual_block_stays_eight_bit_and_channels_last(zero):
    build = Builder()

    def requantize(x):
        return build("DequantizeLinear", build("QuantizeLinear", x, Y[0], zero), Y[0], zero)

    x = requantize(convolution(build, dequantized_input(build, 2, 6, 9, 8)))
    pooled = requantize(
        build("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1)
    )
    total = build("Relu", build("Add", pooled, pooled))
    y = build("QuantizeLinear", total, np.float32(0.9), zero)
    assert build.check(y) == ["QLinearConv", "MaxPool", "QLinearAdd"]
    assert len(build.case(y).session("onednn").placements()) == 5


@pytest.mark.parametrize("zero", [np.uint8(90), np.int8(-20)])
@pytest.mark.parametrize("same_source", [True, False])
def test_functions_of_one_byte_become_a_table(zero, same_source):
    build = Builder()
    x = dequantized_input(build, 5, 211, parameters=(X[0], zero))
    unit = np.float32(1 / 255), zero.dtype.type(np.iinfo(zero.dtype).min)
    gate = build("DequantizeLinear", build("QuantizeLinear", build("Sigmoid", x), *unit), *unit)
    other = x if same_source else dequantized_input(build, 5, 211, parameters=(X[0], zero))
    y = build("QuantizeLinear", build("Mul", other, gate), *X)
    assert build.check(y) == ["Sigmoid"] * (not same_source) + ["QLinearMul"]


def test_selection_between_different_scales_is_requantized():
    build = Builder()
    y = build("Transpose", dequantized_input(build, 3, 40))
    assert "QuantizeLinear" in build.check(build("QuantizeLinear", y, X[0], np.uint8(100)))


@pytest.mark.parametrize(
    ("attributes", "fused"),
    [
        ({}, True),
        ({"transB": 1}, True),
        ({"transA": 1}, False),
        ({"alpha": 0.5}, False),
        ({"beta": 0.5}, False),
    ],
)
def test_gemm(attributes, fused):
    build = Builder()
    w = build(
        "DequantizeLinear",
        levels(20, 20),
        scales(20),
        levels(20),
        axis=1 - attributes.get("transB", 0),
    )
    y = build("Gemm", dequantized_input(build, 20, 20), w, normal(20), **attributes)
    assert (build.check(build("QuantizeLinear", y, *Y)) == ["QLinearMatMul"]) == fused


@pytest.mark.parametrize(
    ("permutation", "axis", "fused"), [([1, 0], 0, True), ([1, 0], 1, False), ([0, 1], 0, False)]
)
def test_transposed_weights(permutation, axis, fused):
    build = Builder()
    w = build("DequantizeLinear", levels(20, 20), scales(20), levels(20), axis=axis)
    y = build("MatMul", dequantized_input(build, 2, 3, 20), build("Transpose", w, perm=permutation))
    assert (build.check(y) == ["QLinearMatMul"]) == fused


@pytest.mark.parametrize(
    ("scale", "bias", "fused"),
    [
        ((), (9,), True),
        ((9,), (), True),
        ((9, 1), (9,), False),
        ((9,), (9, 1), False),
        ((9,), (1, 1, 1, 9), False),
    ],
)
def test_dynamic_matmul(scale, bias, fused):
    build = Builder()
    x, x_scale, x_zero = build("DynamicQuantizeLinear", build.input(normal(2, 9, 30)), outputs=3)
    sums = build(
        "Cast",
        build("MatMulInteger", x, levels(30, 9, dtype=np.int8), x_zero),
        to=TensorProto.FLOAT,
    )
    y = build("Add", normal(*bias), build("Mul", sums, build("Mul", x_scale, scales(*scale))))
    assert (build.check(y) == ["DynamicQuantizeLinear", "MatMulInteger"]) == fused


@pytest.mark.parametrize(("bias", "fused"), [((1, 4, 1), True), ((4,), False)])
def test_dynamic_convolution(bias, fused):
    build = Builder()
    x, x_scale, x_zero = build("DynamicQuantizeLinear", build.input(normal(2, 3, 6)), outputs=3)
    sums = build(
        "Cast",
        build("ConvInteger", x, levels(4, 3, 3), x_zero, np.uint8(128)),
        to=TensorProto.FLOAT,
    )
    y = build("Add", build("Mul", sums, build("Mul", x_scale, scales())), normal(*bias))
    assert (build.check(y) == ["DynamicQuantizeLinear", "ConvInteger"]) == fused


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize(
    ("axis", "block", "fused"), [(0, 16, True), (1, 16, False), (0, 24, False)]
)
def test_blocked_weights_stay_four_bit(dtype, with_zeros, axis, block, fused):
    build = Builder()
    shape = [41, 41]
    weights = levels(*shape, bits=4).astype(dtype)
    shape[axis] = -(-41 // block)
    zeros = [levels(*shape, bits=4).astype(dtype)] * with_zeros
    w = build("DequantizeLinear", weights, scales(*shape), *zeros, axis=axis, block_size=block)
    y = build("MatMul", build.input(normal(2, 41)), w)
    assert (build.check(y) == ["MatMulNBits"]) == fused


def test_embedding_table_stays_eight_bit():
    build = Builder()
    y = build("Gather", build("DequantizeLinear", levels(50, 8), *X), build.input(ints(3, 49)))
    assert build.check(y) == ["Gather", "DequantizeLinear"]


@pytest.mark.parametrize("shape", [(4, 1), (1,), ()])
def test_a_bias_that_conv_refuses_is_not_fused_away(shape):
    build = Builder()
    w = build("DequantizeLinear", levels(4, 3, 3), *X)
    y = build("Conv", dequantized_input(build, 2, 3, 6), w, normal(*shape))
    build.case(y).fails("bias")


def test_a_bias_that_gemm_refuses_is_not_fused_away():
    build = Builder()
    w = build("DequantizeLinear", levels(3, 4), *X)
    build.case(build("Gemm", dequantized_input(build, 2, 3), w, normal(1, 1, 1))).fails("broadcast")
