import os
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime

import ortolan
from tests.plugins.support import assert_same, floats, model, session

LIBRARY = os.path.abspath("examples/custom_op/libleaky_relu.so")


def test_the_library_gives_the_same_results_in_both_runtimes(tmp_path):
    graph = """g (float[n,m] x) => (float[n,m] y, float[n,m] z) {
        y = example.LeakyRelu<alpha=0.25>(x)  z = example.LeakyRelu(y) }"""
    ours = session(ortolan, LIBRARY, model(graph, example=1))
    # The library keeps one table of functions, so each runtime needs its own copy.
    theirs = session(onnxruntime, shutil.copy(LIBRARY, tmp_path), model(graph, example=1))
    for x in (floats(3, 5), floats(100, 1), floats(0, 2)):
        y, z = ours.run(None, {"x": x})
        assert_same([y, z], theirs.run(None, {"x": x}))
        assert_same([y], [np.where(x < 0, x / 4, x)])


def test_the_script_plots_without_onnx_runtime(tmp_path):
    image = tmp_path / "plot.png"
    command = [sys.executable, "examples/custom_op/plot.py", LIBRARY, image]
    environment = os.environ | {"MPLCONFIGDIR": str(tmp_path)}
    lines = subprocess.check_output(command, text=True, env=environment).splitlines()
    assert [float(line.split()[-1]) < 1e-6 for line in lines] == [True, True]
    assert image.read_bytes().startswith(b"\x89PNG")
