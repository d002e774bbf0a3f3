import numpy as np
import pytest

from tests.operators.network.nodes import MICROSOFT, ints, node, normal
from tests.operators.quantized.levels import levels, scales


def lstm(batch, hidden, direction, per_gate=False, dtype=np.int8, lengths=None, **attributes):
    count = 2 if direction == "bidirectional" else 1
    shape = (count, 4 * hidden) if per_gate else (count,)
    parameters = scales(*shape, about=0.005), np.full(shape, 0 if dtype is np.int8 else 60, dtype)
    weights = [levels(count, size, 4 * hidden, dtype=dtype, bits=7) for size in (6, hidden)]
    states = [normal(count, batch, hidden, seed=seed, scale=0.3) for seed in (0, 1)]
    return node(
        "DynamicQuantizeLSTM",
        normal(5, batch, 6),
        *weights,
        normal(count, 8 * hidden),
        lengths,
        *states,
        None,
        *parameters,
        *parameters,
        outputs=3,
        constants=[1, 2, 3, 8, 9, 10, 11],
        domain=MICROSOFT,
        hidden_size=hidden,
        direction=direction,
        **attributes,
    )


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("batch", "hidden"), [(1, 64), (3, 5)])
@pytest.mark.parametrize(("per_gate", "dtype"), [(True, np.int8), (False, np.uint8)])
def test_matches_ort(direction, batch, hidden, per_gate, dtype):
    case = lstm(batch, hidden, direction, per_gate, dtype)
    # Allows for one element of a state to round to the next level.
    case.matches_ort(1e-3)
    assert case.is_tuned()


# In these two, ONNX Runtime rounds to 8 bits over other ranges, or where Ortolan does not.


def test_lengths():
    lstm(3, 9, "bidirectional", lengths=ints(2, 5, 4, dtype=np.int32)).matches_ort(2e-2)


def test_clipping():
    lstm(2, 8, "forward", clip=1.5).matches_ort(2e-2)
