import subprocess

import pytest


def quickstart(*arguments):
    return subprocess.run(["examples/quickstart", *arguments], capture_output=True, text=True)


def test_reads_the_digit():
    result = quickstart()
    assert result.returncode == 0, result.stderr
    assert "The digit is 7, with probability" in result.stdout


def test_runs_any_model():
    result = quickstart("examples/digits.onnx")
    assert result.returncode == 0, result.stderr
    assert "Output probabilities: tensor(float) [1,10]" in result.stdout


@pytest.mark.parametrize("path", ["missing.onnx", "pyproject.toml"])
def test_reports_a_bad_file(path):
    result = quickstart(path)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ") and path in result.stderr
