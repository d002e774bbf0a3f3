"""Real models, wholly on the execution provider, in PyPI's ONNX Runtime."""

import onnxruntime
import pytest

from tests.models.catalog import MODELS
from tests.models.compare import largest_error
from tests.plugins.provider import PROVIDER, provider_options


@pytest.mark.parametrize("name", ["minilm", "resnet50"])
def test_model(name):
    model = MODELS[name]
    options = provider_options()
    # Makes ONNX Runtime refuse the model if any node is left to it.
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(model.path(), options, enable_fallback=False)
    assert session.get_providers()[0] == PROVIDER
    peer = onnxruntime.InferenceSession(model.path())
    for case in list(model.cases)[:2]:
        feeds = model.inputs(case)
        assert largest_error(session.run(None, feeds), peer.run(None, feeds)) <= model.tolerance
