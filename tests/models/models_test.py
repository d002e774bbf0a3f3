"""Every model of the catalogue gives ONNX Runtime's results, at several shapes on one session."""

import onnxruntime
import pytest

import ortolan
from tests.models.catalog import MODELS
from tests.models.compare import output_error

# The reference backend takes seconds a run on these, and would take minutes on the larger ones.
ON_BOTH_BACKENDS = ["minilm", "resnet18", "resnet50", "bert-base", "distilbert", "roberta"]


def check(name, backend, cases):
    model = MODELS[name]
    peer = onnxruntime.InferenceSession(model.path())
    session = ortolan.InferenceSession(model.path(), backend=backend)
    outputs = [output.name for output in peer.get_outputs()]
    assert [output.name for output in session.get_outputs()] == outputs

    # The first case comes again at the end, to run a plan that others have followed.
    for case in [*cases, cases[0]]:
        feeds = model.inputs(case)
        for output, actual, expected in zip(
            outputs, session.run(None, feeds), peer.run(None, feeds)
        ):
            error = output_error(actual, expected)
            assert error <= model.tolerance, f"{output} at {case}"


@pytest.mark.parametrize("name", MODELS)
def test_default_backend(name):
    check(name, None, list(MODELS[name].cases))


@pytest.mark.parametrize("name", ON_BOTH_BACKENDS)
def test_reference_backend(name):
    cases = [case for case in MODELS[name].cases if not case.startswith("8x")]
    check(name, "reference", cases[::-1])
