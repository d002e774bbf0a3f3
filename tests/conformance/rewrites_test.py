"""Graphs that tempt a rewrite into a wrong result.

Each runs at every optimisation level, alone and with each intermediate as one more output.
"""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import ortolan

LEVELS = ortolan.GraphOptimizationLevel


def check(body, x, expected=None):
    """`body` computes `y` from `x`. Without `expected`, ONNX's evaluator decides."""
    x = np.asarray(x, np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"g (float{list(x.shape)} x) => (float y) {{ {body} }}"
    )
    model.graph.output[0].ClearField("type")
    if expected is None:
        (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    for extra in [None, *(name for node in model.graph.node[:-1] for name in node.output)]:
        del model.graph.output[1:]
        if extra:
            model.graph.output.add(name=extra)
        results = []
        for backend, level in [
            ("reference", LEVELS.ORT_DISABLE_ALL),
            ("reference", LEVELS.ORT_ENABLE_ALL),
            ("onednn", LEVELS.ORT_ENABLE_BASIC),
            ("onednn", LEVELS.ORT_ENABLE_ALL),
        ]:
            options = ortolan.SessionOptions()
            options.graph_optimization_level = level
            results.append(
                ortolan.InferenceSession(model, options, backend=backend).run(None, {"x": x})
            )
            np.testing.assert_allclose(results[-1][0], expected, 1e-5, strict=True)
            np.testing.assert_allclose(results[-1][-1], results[0][-1], 1e-5, strict=True)


def padded(consumer, pads="0, 0, 1, 1, 0, 0, 1, 1", value=0, mode="constant"):
    return f"""
        pads = Constant<value_ints = [{pads}]>()
        value = Constant<value_float = {value:.1f}>()
        w = Constant<value = float[1, 1, 2, 2] {{1, 2, 3, 4}}>()
        p = Pad<mode = "{mode}">(x, pads, value)
        y = {consumer}"""


MAX_POOL = "MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(p)"


def test_zero_padding_takes_part_in_max_pooling():
    check(padded(MAX_POOL), -np.ones((1, 1, 2, 2)), np.zeros((1, 1, 2, 2), np.float32))


@pytest.mark.parametrize(
    "consumer",
    [
        MAX_POOL,
        "AveragePool<kernel_shape = [2, 2], pads = [1, 1, 1, 1]>(p)",
        "Conv<pads = [1, 0, 0, 1]>(p, w)",
        'Conv<auto_pad = "SAME_UPPER">(p, w)',
    ],
)
@pytest.mark.parametrize(
    "pad", [{}, {"value": 2}, {"mode": "edge"}, {"pads": "1, 0, 1, 1, 0, 0, 1, 1"}]
)
def test_padding_before_a_window(consumer, pad):
    check(padded(consumer, **pad), -np.arange(1, 17).reshape(1, 1, 4, 4))


def test_a_cast_to_integers_truncates_before_a_cast_to_bool():
    check("i = Cast<to = 6>(x) y = Cast<to = 9>(i)", [-0.2, 0, 0.2], np.zeros(3, bool))


@pytest.mark.parametrize("through", ["INT32", "INT8", "BOOL", "FLOAT16", "BFLOAT16", "DOUBLE"])
def test_a_cast_there_and_back_keeps_its_rounding(through):
    check(
        f"i = Cast<to = {getattr(onnx.TensorProto, through)}>(x) y = Cast<to = 1>(i)",
        [-0.2, 1.0003, 77.7],
    )


@pytest.mark.parametrize(
    ("perm", "expected"), [([0, 1], [[1, 2], [3, 4]]), ([1, 0], [[1, 3], [2, 4]])]
)
def test_a_transpose_before_a_product(perm, expected):
    body = f"""
        eye = Constant<value = float[2, 2] {{1, 0, 0, 1}}>()
        zeros = Constant<value = float[2] {{0, 0}}>()
        t = Transpose<perm = {perm}>(x)
        p = MatMul(t, eye)
        y = Add(p, zeros)"""
    check(body, [[1, 2], [3, 4]], np.float32(expected))


@pytest.mark.parametrize("perm", [[0, 2, 1], [1, 0, 2], [2, 1, 0], [1, 2, 0]])
@pytest.mark.parametrize(
    "last", ["MatMul(t, x)", "MatMul(x, t)", "Transpose<perm = [1, 2, 0]>(t)", "Transpose(t)"]
)
def test_a_transpose_of_other_axes(perm, last):
    check(f"t = Transpose<perm = {perm}>(x) y = {last}", np.arange(8).reshape(2, 2, 2))


@pytest.mark.parametrize(
    ("op_type", "neutral"), [("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1)]
)
def test_a_neutral_operand_still_broadcasts(op_type, neutral):
    check(f"c = Constant<value = float[1, 1] {{{neutral}}}>() y = {op_type}(x, c)", [1, 2])
    check(
        f"c = Constant<value = float[2, 1] {{{neutral}, {neutral}}}>() y = {op_type}(x, c)", [1, 2]
    )


def resized(transformation, rounding):
    return f"""
        scales = Constant<value_floats = [2.0]>()
        y = Resize<coordinate_transformation_mode = "{transformation}",
                   nearest_mode = "{rounding}">(x, , scales)"""


def test_doubling_by_nearest_is_not_always_repetition():
    check(resized("half_pixel", "floor"), [1, 2, 3, 4], np.float32([1, 1, 1, 2, 2, 3, 3, 4]))


@pytest.mark.parametrize("transformation", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_doubling_by_nearest(transformation, rounding):
    check(resized(transformation, rounding), [1, 2, 3, 4])
