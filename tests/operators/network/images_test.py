"""Resizing, sampling and the operators of detectors."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from tests.operators.network.nodes import floats, ints, node, normal

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("size", [(17, 23), (3, 5), (5, 26), (17, 4), (8, 3), (4, 16)])
def test_resize_matches_ort(mode, coordinates, size):
    case = node(
        "Resize",
        normal(2, 3, 8, 16),
        None,
        None,
        ints(2, 3, *size),
        mode=mode,
        coordinate_transformation_mode=coordinates,
    )
    # ONNX Runtime decides ties in float.
    case.matches_specification() if mode == "nearest" else case.matches_ort()
    assert case.is_tuned()


@pytest.mark.parametrize("seed", range(60))
def test_resize_along_any_axes(seed):
    rng = np.random.default_rng(seed)
    shape = [*rng.integers(2, 9, rng.integers(0, 4)), rng.choice([3, 9, 70])]
    sizes = [rng.integers(2, 20) if rng.random() < 0.6 else size for size in shape]
    mode = ["nearest", "linear", "cubic"][seed % 3]
    node(
        "Resize",
        normal(*shape),
        None,
        None,
        ints(*sizes),
        mode=mode,
        antialias=int(mode != "nearest" and seed % 2),
        exclude_outside=int(seed % 5 == 0 and mode != "nearest"),
    ).matches_specification()


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_a_large_channels_last_image(mode):
    node("Resize", normal(1, 20, 24, 32), None, floats(1, 2, 2, 1), mode=mode).matches_ort()


@pytest.mark.parametrize("op_type, opset", [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resize(op_type, opset, mode):
    scales = floats(1, 1, 2.5, 3 if opset == 9 else 0.6)
    node(op_type, normal(1, 2, 4, 7), scales, opset=opset, mode=mode).matches_ort()


def test_upsample_with_attributes():
    x = normal(1, 2, 3, 4)
    expected = x.repeat(2, 2).repeat(3, 3)
    node("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 3.0]).expect(expected)
    node("Upsample", x, opset=1, height_scale=2.0, width_scale=3.0).expect(expected)


def test_nearest_resize_with_floor():
    node("Resize", floats(1, 2, 3, 4), None, floats(2), nearest_mode="floor").expect(
        floats(1, 1, 1, 2, 2, 3, 3, 4)
    )


@pytest.mark.parametrize("length, size", [(14, 41), (20, 6), (26, 11), (6, 27), (98, 21)])
def test_resize_rounds_ties_exactly(length, size):
    exact = [Fraction((2 * i + 1) * length, 2 * size) for i in range(size)]
    assert any(x.denominator == 1 for x in exact)
    inputs = np.arange(length), None, None, ints(size)
    node("Resize", *inputs, nearest_mode="round_prefer_ceil").expect(ints(*(x // 1 for x in exact)))
    node("Resize", *inputs).expect(ints(*(-(-x // 1) - 1 for x in exact)))


@pytest.mark.parametrize("scale", [1 / 3, 0.7, 0.6, 1.1])
def test_a_rounded_scale_means_its_fraction(scale):
    node(
        "Resize",
        normal(10),
        None,
        floats(scale),
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ).matches_ort()


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.bool_, np.float16, np.complex128, object])
def test_nearest_moves_any_type(dtype):
    x = (np.arange(6) if dtype != np.int64 else np.arange(6) + 2**60).reshape(1, 1, 2, 3)
    x = (x.astype(str) if dtype is object else x).astype(dtype)
    node("Resize", x, None, floats(1, 1, 2, 2)).expect(x.repeat(2, 2).repeat(2, 3))
    grid = floats(1, 1, -1, -1).reshape(1, 1, 2, 2)
    node("GridSample", x, grid, mode="nearest", align_corners=1).expect(
        x.ravel()[[5, 0]].reshape(1, 1, 1, 2)
    )


def test_interpolated_integers_round_and_saturate():
    x = np.array([0, 255, 255, 0, 7], np.uint8)
    node("Resize", x, None, floats(4), mode="cubic").matches_specification()


@pytest.mark.parametrize("scale", [0, -1, np.nan, 1e30])
def test_bad_scales(scale):
    node("Resize", normal(4), None, floats(scale)).fails("a scale is")


def test_bad_resizes():
    node("Resize", normal(4), None, floats(1, 2)).fails("scales")
    node("Resize", normal(4), None, floats(2), ints(8)).fails("exactly one")
    node("Resize", normal(0), None, None, ints(8)).fails("axis of 0 to 8")


@pytest.mark.parametrize(
    "mode, padding, align",
    list(
        itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    ),
)
def test_grid_sample(mode, padding, align):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align, "opset": 20}
    case = node("GridSample", normal(2, 3, 6, 9), normal(2, 13, 21, 2, scale=1.5), **attributes)
    case.matches_ort()
    assert case.is_tuned()
    if mode != "cubic":
        node("GridSample", normal(2, 2, 4, 5, 6), normal(2, 3, 4, 5, 3), **attributes).matches_ort()


def test_grid_sample_far_away():
    grid = floats(np.nan, 0, np.inf, 0, -1e30, 1e30).reshape(1, 1, 3, 2)
    node("GridSample", normal(1, 1, 3, 3), grid).expect(floats(np.nan, 0, 0).reshape(1, 1, 1, 3))


@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize("size", [(2, 1, 4, 5), (2, 1, 3, 4, 5)])
def test_affine_grid(align, size):
    theta = normal(2, len(size) - 2, len(size) - 1)
    node("AffineGrid", theta, ints(*size), align_corners=align, opset=20).matches_ort()


BOXES = floats(1, 2, 9, 7.5, -6.1, -3.3, 4, 30, 5, 5, 5.2, 5.1, 40, 40, 50, 50).reshape(4, 4)


@pytest.mark.parametrize(
    "mode, ratio, coordinates",
    list(itertools.product(["avg", "max"], [0, 2], ["half_pixel", "output_half_pixel"])),
)
def test_roi_align(mode, ratio, coordinates):
    node(
        "RoiAlign",
        normal(2, 11, 8, 11),
        BOXES,
        ints(0, 1, 1, 0),
        opset=16,
        mode=mode,
        sampling_ratio=ratio,
        coordinate_transformation_mode=coordinates,
        output_height=3,
        output_width=2,
        spatial_scale=0.9,
    ).matches_ort()


def test_roi_align_of_a_huge_box_is_quick():
    box = floats(-1e9, -1e9, 1e9, 1e9).reshape(1, 4)
    ones = np.ones((1, 1, 4, 4), np.float32)
    node("RoiAlign", ones, box, ints(0)).expect(
        floats(25 / 4e18).reshape(1, 1, 1, 1), tolerance=0.5
    )


def test_max_roi_pool():
    boxes = np.column_stack([floats(0, 1, 1, 0), BOXES])
    node(
        "MaxRoiPool", normal(2, 3, 8, 11), boxes, opset=13, pooled_shape=[3, 2], spatial_scale=0.9
    ).matches_ort()


def test_bad_regions():
    x = normal(2, 3, 8, 11)
    node("RoiAlign", x, BOXES, ints(0, 1, 2, 0)).fails("sample 2")
    node("RoiAlign", x, BOXES * np.nan, ints(0, 1, 1, 0)).fails("out of range")


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("limit, floor", [(0, None), (5, None), (2**62, floats(0.5))])
def test_non_max_suppression(centred, limit, floor):
    boxes, scores = np.abs(normal(2, 300, 4)), np.round(normal(2, 3, 300), 1)
    node(
        "NonMaxSuppression",
        boxes,
        scores,
        ints(limit),
        floats(0.4),
        floor,
        center_point_box=centred,
    ).matches_ort()
