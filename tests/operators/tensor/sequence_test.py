"""Sequences and optionals."""

import numpy as np
import onnx
import pytest

import ortolan

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def run(body):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g (float[2, 3] x) => (float y) {{ {body} }}'
    )
    model.graph.output[0].ClearField("type")
    return ortolan.InferenceSession(model).run(None, {"x": X})[0]


def test_a_scalar_split_leaves_a_short_last_part():
    parts = run("n = Constant<value_int = 2>() y = SplitToSequence<axis = -1>(x, n)")
    assert [part.tolist() for part in parts] == [[[0, 1], [3, 4]], [[2], [5]]]


def test_unstacking_and_stacking_along_another_axis_transposes():
    y = run("""
        s = SplitToSequence<axis = 1, keepdims = 0>(x)
        y = ConcatFromSequence<axis = 0, new_axis = 1>(s)""")
    np.testing.assert_array_equal(y, X.T)


def test_inserting_leaves_the_old_sequence_as_it_was():
    y = run("""
        s = SequenceConstruct(x)
        n = Neg(x)
        last = Constant<value_int = -1>()
        t = SequenceInsert(s, n, last)
        a = ConcatFromSequence<axis = 0>(t)
        b = ConcatFromSequence<axis = 0>(s)
        y = Concat<axis = 0>(a, b)""")
    np.testing.assert_array_equal(y, np.vstack([-X, X, X]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "s = SequenceConstruct(x) i = Constant<value_int = 1>() y = SequenceAt(s, i)",
            "position 1",
        ),
        ("s = SequenceEmpty() y = SequenceErase(s)", "position -1"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "empty"),
        ("s = SequenceEmpty<dtype = 7>() y = SequenceInsert(s, x)", "cannot insert"),
        ("n = Constant<value_int = 0>() y = SplitToSequence(x, n)", "positive"),
        (
            "t = Transpose(x) s = SequenceConstruct(x, t) y = ConcatFromSequence<axis = 0>(s)",
            "input 1",
        ),
        ("o = Optional<type = float[2]>() y = OptionalGetElement(o)", "empty"),
    ],
)
def test_errors(body, message):
    with pytest.raises(ortolan.Fail, match=message):
        run(body)
