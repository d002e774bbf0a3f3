import numpy as np
import pytest

from tests.operators.network.nodes import ints, node, normal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
CELLS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]


def operands(op_type, steps, batch, hidden, directions, lengths=None):
    rows = GATES[op_type] * hidden
    states = [normal(directions, batch, hidden, seed=i) for i in range(1 + (op_type == "LSTM"))]
    return [
        normal(steps, batch, 11),
        normal(directions, rows, 11, scale=0.3),
        normal(directions, rows, hidden, scale=0.5 / hidden**0.5),
        normal(directions, 2 * rows, scale=0.3),
        lengths,
        *states,
    ]


def recurrent(op_type, inputs, **attributes):
    attributes.setdefault("outputs", 2 + (op_type == "LSTM"))
    return node(op_type, *inputs, opset=14, hidden_size=inputs[2].shape[2], **attributes)


@pytest.mark.parametrize("op_type, attributes", CELLS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    "steps, batch, hidden", [(1, 1, 5), (300, 2, 19), (4, 1, 270), (5, 40, 33)]
)
@pytest.mark.parametrize("ragged", [False, True])
def test_cells(op_type, attributes, direction, steps, batch, hidden, ragged):
    lengths = (np.arange(batch, dtype=np.int32) * 7 + steps - 1) % (steps + 1) if ragged else None
    if ragged and op_type == "RNN":
        # ONNX Runtime leaves the state of an empty sample uninitialised.
        lengths = np.maximum(lengths, 1)
    inputs = operands(op_type, steps, batch, hidden, 1 + (direction == "bidirectional"), lengths)
    case = recurrent(
        op_type, inputs, direction=direction, constants=[] if ragged else [1, 2, 3], **attributes
    )
    case.matches_ort()
    assert case.is_tuned()


@pytest.mark.parametrize("op_type, attributes", CELLS)
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
@pytest.mark.parametrize("steps, length, hidden", [(7, 7, 555), (6, 3, 320), (259, 258, 161)])
def test_one_sample_and_many_weights(op_type, attributes, direction, steps, length, hidden):
    directions = 1 + (direction == "bidirectional")
    inputs = operands(op_type, steps, 1, hidden, directions, ints(length, dtype=np.int32))
    recurrent(op_type, inputs, direction=direction, constants=[1, 2, 3], **attributes).matches_ort()


@pytest.mark.parametrize("op_type, attributes", CELLS)
def test_batch_first(op_type, attributes):
    inputs = operands(op_type, 4, 3, 6, 2, ints(4, 1, 3, dtype=np.int32))
    y, *states = recurrent(op_type, inputs, direction="bidirectional", **attributes).from_ort()
    for i in [0, *range(5, len(inputs))]:
        inputs[i] = inputs[i].swapaxes(0, 1)
    recurrent(op_type, inputs, direction="bidirectional", layout=1, **attributes).expect(
        y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)
    )


@pytest.mark.parametrize("op_type", GATES)
def test_optional_operands(op_type):
    recurrent(
        op_type, operands(op_type, 3, 2, 7, 1)[:3], outputs=[False, True], constants=[1, 2]
    ).matches_ort()


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"clip": 0.4},
        {"input_forget": 1},
        {
            "activations": ["HardSigmoid", "LeakyRelu", "Softsign"],
            "activation_alpha": [0.3, 0.1],
            "activation_beta": [0.4],
        },
        {
            "activations": ["Sigmoid", "Elu", "ScaledTanh"],
            "activation_alpha": [0.7, 1.5],
            "activation_beta": [0.6],
        },
    ],
)
def test_lstm_variants(attributes):
    both_ways = {
        name: 2 * value if isinstance(value, list) else value for name, value in attributes.items()
    }
    inputs = *operands("LSTM", 4, 2, 21, 2), normal(2, 63)
    case = recurrent("LSTM", inputs, direction="bidirectional", **both_ways)
    case.matches_ort()
    assert case.is_tuned()


@pytest.mark.parametrize("first, second", [("Relu", "Softplus"), ("Affine", "ThresholdedRelu")])
def test_each_direction_has_its_own_activation(first, second):
    parameters = {"activation_alpha": [0.5, 0.2], "activation_beta": [0.1, 0.0]}
    inputs = operands("RNN", 4, 2, 7, 2)
    recurrent(
        "RNN", inputs, direction="bidirectional", activations=[first, second], **parameters
    ).matches_ort()


@pytest.mark.parametrize("op_type", GATES)
def test_nan_stays_in_its_sample(op_type):
    inputs = operands(op_type, 3, 2, 7, 1)
    [expected] = recurrent(op_type, inputs, outputs=1).from_ort()
    inputs[0][1, 0, 0] = expected[1:, :, 0] = np.nan
    recurrent(op_type, inputs, outputs=1).expect(expected)


def test_bad_operands():
    inputs = operands("LSTM", 3, 2, 7, 1)
    recurrent("LSTM", inputs, direction="bidirectional", constants=[1, 2, 3]).fails(r"\[2,28,7\]")
    recurrent("LSTM", inputs, activations=["Tanh"]).fails("must have 3")
    recurrent("LSTM", inputs, activations=["Tanh", "Tanh", "Cosh"]).fails("Cosh")
    inputs[4] = ints(3, 4, dtype=np.int32)
    recurrent("LSTM", inputs).fails("sequence_lens holds 4")
