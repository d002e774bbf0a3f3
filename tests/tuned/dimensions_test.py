"""Lists of sizes, in the ways that exporters build them."""

import numpy as np
import pytest

from tests.operators.network.nodes import normal
from tests.tuned.graphs import graph

FEEDS = {"x": normal(2, 3, 5, 7), "z": normal(11, 13)}


def random_piece(rng, name, constants):
    source = rng.choice(list(FEEDS))
    rank = FEEDS[source].ndim
    axis = int(rng.integers(-rank, rank))
    start, end = (int(bound) for bound in rng.integers(-6, 7, 2))
    constants |= {
        f"{name}_axis": axis,
        f"{name}_axes": [axis],
        f"{name}_next": [axis + 1 or 1 << 62],
        f"{name}_start": [start],
        f"{name}_end": [end],
    }
    shape = f"{name}_s = Shape({source})"
    wrap = f"{name} = Unsqueeze({name}_d, zero)"
    return rng.choice(
        [
            f"{shape} {name}_d = Gather({name}_s, {name}_axis) {wrap}",
            f"{shape} {name} = Gather({name}_s, {name}_axes)",
            f"{shape} {name} = Slice({name}_s, {name}_start, {name}_end, zero)",
            f"""{shape} {name}_v = Slice({name}_s, {name}_axes, {name}_next)
                {name}_d = Squeeze({name}_v, zero) {wrap}""",
            f"{name} = Shape<start = {start}, end = {end}>({source})",
            f"{name}_s = Shape<start = 1>({source}) {name} = Gather({name}_s, zero)",
            f"{name} = Identity({name}_start)",
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_lists(seed):
    rng = np.random.default_rng(seed)
    constants = {"zero": [0]}
    body = " ".join(random_piece(rng, name, constants) for name in "abcd")
    graph(f"{body} y = Concat<axis = 0>(a, b, c, d)", FEEDS, constants, "yb").matches_ort()


def picked(axis):
    return graph(
        "s = Shape(x) d = Gather(s, axis) u = Unsqueeze(d, zero) y = Concat<axis = 0>(u, zero)",
        FEEDS,
        {"axis": axis, "zero": [0]},
    )


def test_a_list_is_one_node():
    assert len(picked(2).session("onednn").placements()) == 1


@pytest.mark.parametrize("axis", [4, -5])
def test_a_missing_axis_is_an_error(axis):
    picked(axis).fails(f"axis {axis}, of shape")
