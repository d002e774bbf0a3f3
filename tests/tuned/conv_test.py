"""Each way of doing a convolution, at awkward sizes, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

from tests.operators.network.nodes import assert_close, node, normal
from tests.tuned.graphs import graph, matches_reference, steps


def random_conv(rng, kind):
    axes = int(rng.choice([1, 2, 2, 3] if kind == "grouped" else [1, 2, 2]))
    kernel = [int(rng.choice([1, 2, 3, 3, 3, 5, 7])) for _ in range(axes)]
    dilations = [int(rng.choice([1, 1, 1, 2, 3])) for _ in range(axes)]
    strides = [1 if kind == "winograd" else int(rng.integers(1, 4)) for _ in range(axes)]
    pads = [int(rng.integers(0, 4)) for _ in range(2 * axes)]
    longest = [0, 300, 26, 5][axes]
    sizes = [
        (k - 1) * d + int(rng.integers(1, longest)) for k, d in zip(kernel, dilations, strict=True)
    ]
    group = {"depthwise": int(rng.integers(2, 150)), "grouped": int(rng.integers(1, 4))}.get(
        kind, 1
    )
    low, high = {"winograd": (17, 90), "depthwise": (1, 2), "grouped": (1, 7)}.get(kind, (1, 40))
    channels, filters = (int(n) for n in rng.integers(low, high, 2))
    x = normal(int(rng.integers(1, 4)), channels * group, *sizes)
    weights = normal(filters * group, channels, *kernel)
    return x, weights, {"group": group, "strides": strides, "dilations": dilations, "pads": pads}


@pytest.mark.parametrize("kind", ["winograd", "patches", "depthwise", "grouped"])
@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("alone", [False, True])
def test_convolution(kind, seed, alone):
    x, weights, attributes = random_conv(np.random.default_rng(seed), kind)
    bias = normal(len(weights)) if seed % 2 else None
    case = node("Conv", x, weights, bias, constants=[1, 2], **attributes)
    if not alone:
        # The change of layout moves past this, so the convolution runs channels-last.
        conv = case.model.graph.node[0]
        case.model.graph.node.append(helper.make_node("Neg", ["raw"], conv.output))
        conv.output[0] = "raw"
    expected = case.from_ort()[0]
    for threads in (1, 2, 7, 16):
        assert_close(case.session("onednn", threads).run(None, case.feeds)[0], expected)


@pytest.mark.parametrize("size", [(1, 7, 7), (1, 3, 12), (2, 4, 8), (1, 2, 3), (4, 4, 4)])
@pytest.mark.parametrize("channels, filters", [(64, 64), (150, 77), (23, 200)])
def test_winograd_on_few_tiles(size, channels, filters):
    graph(
        "c = Conv<pads = [1, 1, 1, 1]>(x, w) y = Relu(c)",
        {"x": normal(size[0], channels, *size[1:])},
        {"w": normal(filters, channels, 3, 3)},
    ).matches_ort()


@pytest.mark.parametrize("kernel, members", [(3, 1), (5, 1), (7, 1), (3, 2), (3, 4), (3, 8)])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("width, pad", [(7, 0), (1, 3), (14, 1), (31, 8)])
def test_depthwise_windows_slide_over_any_padding(kernel, members, stride, width, pad):
    window = f"strides = {[stride] * 2}, pads = {[pad] * 4}"
    graph(
        f"c = Conv<group = {152 // members}, {window}>(x, w) y = Relu(c)",
        {"x": normal(2, 152, 9, width)},
        {"w": normal(152, members, kernel, kernel)},
    ).matches_ort()


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("shape", [(1, 6, 9001), (2, 6, 3, 5000), (3, 6, 131, 77)])
@pytest.mark.parametrize("filters, group, kernel", [(6, 6, 3), (1, 1, 4), (10, 2, 3), (19, 1, 1)])
def test_a_light_convolution_alone_keeps_its_layout(shape, filters, group, kernel, stride):
    axes = len(shape) - 2
    case = node(
        "Conv",
        normal(*shape),
        normal(filters, 6 // group, *[kernel] * axes),
        normal(filters),
        constants=[1, 2],
        group=group,
        strides=[stride] * axes,
        pads=[kernel // 2] * 2 * axes,
    )
    assert steps(case) == ["Conv"]
    case.matches_ort()


@pytest.mark.parametrize("seed", range(40))
def test_transposed_convolution(seed):
    rng = np.random.default_rng(seed)
    axes = int(rng.integers(1, 3))
    strides = [int(s) for s in rng.integers(1, 4, axes)]
    kernel = [s * int(rng.integers(1, 4)) + (seed % 3 == 0) for s in strides]
    group = 2 if seed % 7 == 0 else 1
    weights = normal(group * int(rng.integers(1, 20)), int(rng.integers(1, 20)), *kernel)
    node(
        "ConvTranspose",
        normal(2, len(weights), *rng.integers(5, 12, axes)),
        weights,
        normal(group * weights.shape[1]),
        constants=[] if seed % 5 == 0 else [1, 2],
        group=group,
        kernel_shape=kernel,
        strides=strides,
        pads=[int(p) for p in rng.integers(0, 3, 2 * axes)],
        output_padding=[int(rng.integers(0, s)) for s in strides],
    ).matches_ort()


KERNELS = {
    "pointwise": ((24, 24, 1, 1), "pads = [0, 0, 0, 0]"),
    "winograd": ((24, 24, 3, 3), "pads = [1, 1, 1, 1]"),
    "depthwise": ((24, 1, 3, 3), "pads = [1, 1, 1, 1], group = 24"),
    "grouped": ((24, 12, 3, 3), "pads = [1, 1, 1, 1], group = 2"),
    "one filter": ((1, 24, 3, 3), "pads = [1, 1, 1, 1]"),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "other", [(1, 24, 13, 18), (24, 1, 1), (13, 1), (), (3, 24, 13, 18), (2, 1, 1, 1, 1)]
)
@pytest.mark.parametrize("tail", ["y = Relu(s)", "g = Sigmoid(s) y = Mul(g, c)"])
def test_epilogue_broadcasts(kernel, other, tail):
    shape, attributes = KERNELS[kernel]
    graph(
        f"c = Conv<{attributes}>(x, w) s = Add(z, c) {tail}",
        {"x": normal(1, 24, 13, 18), "z": normal(*other, seed=1)},
        {"w": normal(*shape, scale=0.1)},
    ).matches_ort()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nothing_finite_comes_of_nan_or_infinity(kernel, poison):
    shape, attributes = KERNELS[kernel]
    x = normal(1, 24, 16, 16)
    x[0, 3, 5, 6] = poison
    case = graph(f"c = Conv<{attributes}>(x, w) y = Relu(c)", {"x": x}, {"w": normal(*shape)})
    tuned, plain = (case.session(name).run(None, case.feeds)[0] for name in ("onednn", "reference"))
    finite = np.isfinite(tuned)
    assert finite.mean() > 0.7
    assert_close(tuned[finite], plain[finite])


def test_a_network_changes_layout_only_at_its_ends():
    case = graph(
        """p = Pad(x, pads) a = Conv(p, w) n = BatchNormalization(a, v, v, v, v) r = Relu(n)
        m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r) u = Resize(m, "", twice)
        g = GlobalAveragePool(u) e = Sigmoid(g) s = Mul(u, e) j = Concat<axis = 1>(s, r)
        b, c = Split<axis = 1, num_outputs = 2>(j) d = Conv<pads = [1, 1, 1, 1]>(b, w)
        y = Add(d, c)""",
        {"x": normal(2, 8, 10, 12)},
        {
            "w": normal(8, 8, 3, 3),
            "v": np.abs(normal(8)) + 1,
            "pads": [0, 0, 1, 1, 0, 0, 1, 1],
            "twice": np.array([1, 1, 2, 2], np.float32),
        },
    )
    case.matches_ort()
    ran = steps(case)
    assert ran[:2] == ["Transpose", "Conv+Relu"]
    assert ran[-2:] == ["Conv+Add", "Transpose"]
    assert ran.count("Transpose") == 2


@pytest.mark.parametrize("shape", [(3, 5), (2, 5, 37), (2, 5, 60, 70)])
def test_batch_normalisation_with_parameters_as_inputs(shape):
    parameters = [np.abs(normal(5, seed=i)) + 0.1 for i in range(4)]
    case = node("BatchNormalization", normal(*shape), *parameters)
    assert case.is_tuned()
    case.matches_ort()


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("seed", range(20))
def test_pooling(op, seed):
    rng = np.random.default_rng(seed)
    axes = int(rng.integers(1, 4))
    x = normal(2, int(rng.integers(1, 45)), *rng.integers(7, 11, axes))
    x.flat[seed] = np.nan
    counting = {"count_include_pad": seed % 2} if op == "AveragePool" else {}
    lists = {
        "kernel_shape": (2, 4, axes),
        "strides": (1, 4, axes),
        "dilations": (1, 3, axes),
        "pads": (0, 2, 2 * axes),
    }
    attributes = {name: rng.integers(*bounds).tolist() for name, bounds in lists.items()}
    matches_reference(node(op, x, ceil_mode=seed // 2 % 2, **counting, **attributes))


@pytest.mark.parametrize("image", [(2, 24, 37, 41), (0, 0, 37, -1), (1, 24, 74, 41)])
def test_tokens_become_an_image_and_back_without_transposes(image):
    case = graph(
        """t = Transpose<perm = [0, 2, 1]>(x) i = Reshape(t, image)
           c = Conv<group = 24, pads = [1, 1, 1, 1]>(i, w) f = Reshape(c, tokens)
           u = Transpose<perm = [0, 2, 1]>(f) y = Relu(u)""",
        {"x": normal(2, 37 * 41, 24)},
        {"image": image, "w": normal(24, 1, 3, 3), "tokens": (2, 24, -1)},
    )
    assert "Transpose" not in steps(case)
    case.matches_ort()


@pytest.mark.parametrize(
    "lower", ["ReduceMax<keepdims = 0>(c, first)", "Transpose<perm = [1, 0]>(z)"]
)
def test_a_convolution_meets_a_transposed_operand_of_lower_rank(lower):
    body = f"a = Conv(x, w) c = Conv(a, w) low = {lower} y = Max(c, low)"
    feeds = {"x": normal(1, 8, 9), "z": normal(5, 8)}
    matches_reference(graph(body, feeds, {"w": normal(8, 8, 3), "first": [0]}))


@pytest.mark.parametrize("axes", [[2, 2], [2, -2]])
@pytest.mark.parametrize("source", ["Neg(x)", "Conv(x, w)"])
def test_a_reduction_may_name_an_axis_twice(axes, source):
    body = f"""a = {source} r = ReduceMean<keepdims = 0>(a, axes)
        y = BatchNormalization(r, v, v, v, v)"""
    constants = {"axes": axes, "v": np.abs(normal(4)), "w": normal(4, 4, 1, 1)}
    graph(body, {"x": normal(4, 4, 4, 4)}, constants).matches_ort()
