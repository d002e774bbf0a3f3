"""Runs the samples in the README and the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from python.tests import models

# What the samples take for granted.
PRELUDE = "import numpy as np, onnx, ortolan\nx = np.load('x.npy')"
APP = "import onnxruntime\nassert 'Ortolan' in onnxruntime.get_build_info()"
COMMAND = f'ortolan() {{ "{sys.executable}" -m ortolan "$@"; }}\n'


@pytest.fixture
def folder(tmp_path):
    model = models.dense()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.ones((2, 64), np.float32))
    (tmp_path / "app.py").write_text(APP)
    shutil.copy("examples/custom_op/libleaky_relu.so", tmp_path / "libops.so")
    return tmp_path


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", Path(page).read_text(), re.M | re.S)


PAGES = [str(page) for page in [Path("README.md"), *sorted(Path("docs").glob("*.md"))]]


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page, "python")])
def test_python_samples(page, folder):
    """The samples of a page continue one another."""
    (folder / "page.py").write_text("\n".join([PRELUDE, *samples(page, "python")]))
    subprocess.run([sys.executable, "page.py"], cwd=folder, check=True)


@pytest.mark.parametrize("block", samples("docs/command-line.md", "sh"))
def test_shell_samples(block, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", COMMAND + block], cwd=folder, env=os.environ | {"PATH": path}, check=True
    )
