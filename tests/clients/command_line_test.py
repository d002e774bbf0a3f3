"""Each subcommand on a real model. `exec` is in packages_test.py."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from tests.models.catalog import MODELS

MINILM = MODELS["minilm"]


def ortolan(*arguments, code=0):
    result = subprocess.run(
        [sys.executable, "-m", "ortolan", *arguments, "--json"], stdout=subprocess.PIPE
    )
    assert result.returncode == code
    return json.loads(result.stdout)


@pytest.fixture
def feed(tmp_path):
    np.savez(tmp_path / "feed.npz", **MINILM.inputs("1x16"))
    return tmp_path / "feed.npz"


def test_run(feed, tmp_path):
    ortolan("run", MINILM.path(), "-i", feed, "-o", tmp_path / "out.npz")
    (expected,) = onnxruntime.InferenceSession(MINILM.path()).run(None, MINILM.inputs("1x16"))
    actual = np.load(tmp_path / "out.npz")["last_hidden_state"]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * abs(expected).max())


def test_inspect():
    report = ortolan("inspect", MINILM.path())
    assert report["inputs"][0] == {
        "name": "input_ids",
        "type": "tensor(int64)",
        "shape": ["batch_size", "sequence_length"],
    }
    assert report["operators"]["Softmax"] == 6 and 22e6 < report["parameters"] < 23e6
    assert 0 < len(report["plan"]) < sum(report["operators"].values())
    assert report["unsupported"] is None


@pytest.mark.parametrize("name", ["minilm", "resnet18"])
def test_compare_with_no_options(name):
    report = ortolan("compare", MODELS[name].path())
    assert report["matches"] and report["against"] == f"ONNX Runtime {onnxruntime.__version__}"
    assert report["speed"]["speedup"] == report["speed"]["peer_ms"] / report["speed"]["ortolan_ms"]


def test_compare_searches_a_real_model(feed):
    # No two runtimes round alike.
    report = ortolan("compare", MINILM.path(), "-i", feed, "--tolerance=0", "--seconds=0", code=1)
    assert "embeddings" in report["first_divergence"]["node"]


def test_profile(feed, tmp_path):
    chart, trace = tmp_path / "chart.png", tmp_path / "trace.json"
    report = ortolan(
        "profile", MINILM.path(), "-i", feed, "-n", "3", "--chart", chart, "--trace", trace
    )
    # Six layers, each with 12 matrices' worth of 384 x 384 weights, on 16 tokens.
    assert sum(step["flops"] for step in report["steps"]) == pytest.approx(
        2 * 6 * 12 * 384 * 384 * 16, rel=0.1
    )
    assert sum(event["cat"] == "Node" for event in json.loads(trace.read_text())) == 3 * len(
        report["steps"]
    )
    assert Image.open(chart).width == 1200
