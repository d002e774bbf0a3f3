"""Real models, wholly on the execution provider, in PyPI's ONNX Runtime."""

import json
from pathlib import Path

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


def test_the_bodies_of_control_flow_run_on_the_provider(tmp_path):
    model = MODELS["silero-vad"]
    options = provider_options()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(model.path(), options, enable_fallback=False)
    feeds = model.inputs(next(iter(model.cases)))
    expected = onnxruntime.InferenceSession(model.path()).run(None, feeds)
    assert largest_error(session.run(None, feeds), expected) <= model.tolerance
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["cat"] == "Node"]
    assert {node["op_name"] for node in nodes if node["provider"] != PROVIDER} == {"If"}
