"""The benchmark measures every runtime, and refuses to time one that is wrong."""

import dataclasses
import json
import subprocess
import sys

import pytest

from tests.benchmark.measure import measure
from tests.benchmark.rows import ROWS
from tests.benchmark.runtimes import Runtime


def test_ratios_follow_from_the_times(tmp_path):
    path = tmp_path / "results.json"
    command = [
        sys.executable,
        "-m",
        "tests.benchmark",
        "^mlp 1x32$",
        "--budget=0",
        f"--json={path}",
    ]
    assert "| mlp 1x32 |" in subprocess.check_output(command, text=True)

    document = json.loads(path.read_text())
    for peer in ("onnxruntime", "openvino"):
        one, two = (
            result["runtimes"][peer]["value"] / result["runtimes"]["ortolan"]["value"]
            for result in document["results"]
        )
        assert document["geometric_means"][peer] == pytest.approx((one * two) ** 0.5)


def test_the_c_row_and_the_chart(tmp_path):
    path = tmp_path / "chart.svg"
    command = [
        sys.executable,
        "-m",
        "tests.benchmark",
        "through C",
        "--budget=0",
        f"--chart={path}",
    ]
    assert "(1 rows)" in subprocess.check_output(command, text=True)
    assert "through C" in path.read_text()


def test_outputs_beyond_the_tolerance_are_not_timed():
    row = next(row for row in ROWS if row.name == "minilm 1x16")
    exacting = dataclasses.replace(row, model=dataclasses.replace(row.model, tolerance=0))
    runtimes = [Runtime(name, 1, "f32") for name in ("ortolan", "onnxruntime")]
    (result,) = measure(exacting, row.workload(), runtimes, seconds=0)
    assert result.runtimes["onnxruntime"].value > 0
    assert result.runtimes["ortolan"].value is None
    assert "outputs differ" in result.runtimes["ortolan"].failure
