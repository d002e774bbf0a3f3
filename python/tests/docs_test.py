"""Runs the samples in the manual's pages on Python and the command line."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from python.tests import models

# What the samples take for granted.
APP = "import onnxruntime\nassert 'Ortolan' in onnxruntime.get_build_info()"
COMMAND = f'ortolan() {{ "{sys.executable}" -m ortolan "$@"; }}\n'


@pytest.fixture
def folder(tmp_path):
    model = models.dense()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.ones((2, 64), np.float32))
    (tmp_path / "app.py").write_text(APP)
    return tmp_path


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", Path("docs", page).read_text(), re.M | re.S)


@pytest.mark.parametrize("page", ["python.md", "command-line.md"])
def test_python_samples(page, folder):
    """The samples of a page continue one another."""
    blocks = samples(page, "python")
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=folder, check=True)


@pytest.mark.parametrize("block", samples("command-line.md", "sh"))
def test_shell_samples(block, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", COMMAND + block], cwd=folder, env=os.environ | {"PATH": path}, check=True
    )
