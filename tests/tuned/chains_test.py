"""Steps that run together by blocks of rows, against ONNX Runtime."""

import numpy as np
import pytest

from tests.operators.network.nodes import assert_close, normal
from tests.tuned.graphs import graph, steps


def matches_ort(case):
    expected = case.from_ort()
    for threads in (1, 2, 3, 7):
        session = case.session("onednn", threads)
        for _ in range(2):
            for actual, wanted in zip(session.run(None, case.feeds), expected, strict=True):
                assert_close(actual, wanted)


def chains(case):
    return [step.split(",") for step in steps(case) if "," in step]


def weights(*shape):
    return normal(*shape, scale=np.prod(shape[1:]) ** -0.5)


def random_network(rng):
    """Pointwise, depthwise and strided layers, with residuals, joins and some extra outputs."""
    axes = int(rng.choice([1, 2, 2]))
    channels = int(rng.integers(9, 40))
    sizes = rng.integers(50, 90, 2) if axes == 2 else rng.integers(4000, 6000, 1)
    feeds = {"v0": normal(int(rng.integers(1, 4)), channels, *sizes)}
    lines, constants, same_size = [], {}, {"v0": channels}
    for i in range(1, 8):
        x, y, kind = f"v{i - 1}", f"v{i}", rng.choice(["point", "depth", "patch", "add", "join"])
        other = str(rng.choice(list(same_size)))
        if kind == "join":
            lines.append(f"{y} = Concat<axis = 1>({x}, {other})")
            channels += same_size[other]
        elif kind == "add" and same_size[other] == channels:
            lines.append(f"{y} = Add({x}, {other})")
        else:
            kernel = int(rng.choice([3, 5])) if kind in ("depth", "patch") else 1
            stride = 2 if kind == "patch" or (kind == "depth" and rng.random() < 0.2) else 1
            dilation, group = int(rng.integers(1, 3)), channels if kind == "depth" else 1
            filters = channels if kind == "depth" else int(rng.integers(9, 70))
            constants[f"w{i}"] = weights(filters, channels // group, *[kernel] * axes)
            lines.append(
                f"c{i} = Conv<group = {group}, strides = {[stride] * axes}, "
                f"dilations = {[dilation] * axes}, pads = {[kernel // 2 * dilation] * 2 * axes}>"
                f"({x}, w{i}) {y} = {rng.choice(['Relu', 'Tanh'])}(c{i})"
            )
            channels = filters
            same_size = same_size if stride == 1 else {}
        same_size[y] = channels
    extra = [f"v{i}" for i in range(1, 7) if rng.random() < 0.1]
    return graph(" ".join(lines), feeds, constants, ["v7", *extra])


@pytest.mark.parametrize("seed", range(24))
def test_random_network(seed):
    matches_ort(random_network(np.random.default_rng(seed)))


def test_most_random_networks_have_chains():
    assert sum(bool(chains(random_network(np.random.default_rng(seed)))) for seed in range(24)) > 12


def test_an_inverted_residual_is_one_step():
    case = graph(
        """e = Conv(x, w1) r = Relu(e) d = Conv<group = 64, pads = [1, 1, 1, 1]>(r, w2)
           p = Conv(d, w3) y = Add(p, x)""",
        {"x": normal(1, 16, 121, 47)},
        {"w1": weights(64, 16, 1, 1), "w2": weights(64, 1, 3, 3), "w3": weights(16, 64, 1, 1)},
    )
    assert chains(case) == [["Conv+Relu", "Conv", "Conv+Add"]]
    matches_ort(case)


@pytest.mark.parametrize("batch", [1, 3])
def test_squeeze_and_excite_scales_rows_as_the_next_layer_reads_them(batch):
    case = graph(
        """r = Conv(x, w0) m = GlobalAveragePool(r) s = Conv(m, w1) g = Sigmoid(s)
           e = Mul(r, g) y = Conv(e, w2)""",
        {"x": normal(batch, 8, 77, 83)},
        {"w0": weights(48, 8, 1, 1), "w1": weights(48, 48, 1, 1), "w2": weights(9, 48, 1, 1)},
    )
    assert ["Mul", "Conv"] in chains(case)
    matches_ort(case)


@pytest.mark.parametrize("shape", [(3, 2001, 32), (3, 4002, 16)])
def test_rows_pass_through_a_reshape_only_if_it_keeps_them(shape):
    case = graph(
        "a = MatMul(x, w1) r = Reshape(a, shape) n = LayerNormalization(r, s) y = MatMul(n, w2)",
        {"x": normal(6003, 20)},
        {
            "w1": weights(20, 32),
            "shape": shape,
            "s": normal(shape[-1]),
            "w2": weights(shape[-1], 24),
        },
    )
    assert len(chains(case)[0]) == (3 if shape[-1] == 32 else 2)
    matches_ort(case)


@pytest.mark.parametrize("sizes", [(9001,), (71, 93)])
@pytest.mark.parametrize("pad, extra", [(0, 0), (1, 1)])
def test_a_transposed_convolution_unfolds_its_blocks_as_it_makes_them(sizes, pad, extra):
    axes = len(sizes)
    case = graph(
        f"""y = ConvTranspose<strides = {[2] * axes}, pads = {[pad] * 2 * axes},
                output_padding = {[extra] * axes}>(x, w, b)""",
        {"x": normal(2, 7, *sizes)},
        {"w": weights(7, 20, *[2] * axes), "b": normal(20)},
    )
    assert chains(case) == [["ConvTranspose", "ConvTranspose"]]
    matches_ort(case)
