"""Scripts, the cache and exported modules."""

from __future__ import annotations

import math
import os
import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ortolan
from ortolan.script import BasePyModule, CompileError, from_source
from ortolan.script import ir as I
from ortolan.script import relax as R
from ortolan.script import tir as T

BIAS = np.array([0.25], np.float32)
X = np.linspace(-3, 3, 10_000, dtype=np.float32)


def make_module(slope):
    vector = R.Tensor(("n",), "float32")

    def halve(x):
        return x / 2

    @I.ir_module
    class Exported(BasePyModule):
        """A "documented" module."""

        exponent = 2

        @T.prim_func
        def größe(x: vector, y: vector, total: T.Buffer((), "float32")):
            for i in T.parallel(len(x)):
                y[i] = T.tanh(x[i] * slope) + T.exp(-x[i] * math.pi / 8)
            for i in range(len(x)):
                total[()] += y[i]

        @R.function
        def main(x: vector):
            y, total = R.call_tir(Exported.größe, (x + BIAS,))
            return y * total

        @R.function
        def impure(x: vector):
            return R.call_py_func("finish", (Exported.main(x),), vector)

        @I.pyfunc
        def finish(self, x):
            return halve(np.abs(x)) ** self.power

        @property
        def power(self):
            return self.exponent

    return Exported


Exported = make_module(0.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "new"
    assert [file.name for file in Exported.export(path, ["main"])] == ["main.onnx", "libkernels.so"]
    return path


def test_the_module_is_right():
    y = np.tanh((X + BIAS) / 2) + np.exp(-(X + BIAS) * math.pi / 8)
    assert_allclose(Exported().main(X), y * y.sum(), rtol=1e-5)


@pytest.mark.parametrize("runtime", [onnxruntime, ortolan])
def test_an_export_gives_the_same_bits(folder, runtime):
    onnx.checker.check_model(folder / "main.onnx", full_check=True)
    for _ in range(2):
        options = runtime.SessionOptions()
        options.register_custom_ops_library(str(folder / "libkernels.so"))
        session = runtime.InferenceSession(folder / "main.onnx", options)
        assert_array_equal(session.run(None, {"x": X})[0], Exported().main(X))


@pytest.mark.parametrize("program", os.environ["C_PROGRAMS"].split())
def test_an_export_runs_from_c(folder, program):
    x = X[::100]
    command = [program, folder / "main.onnx", folder / "libkernels.so", *map(str, x.tolist())]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert_array_equal(np.array(printed.split(), np.float32), Exported().main(x))


def test_an_exported_library_needs_only_the_c_library(folder):
    linked = subprocess.run(["ldd", folder / "libkernels.so"], capture_output=True, text=True)
    assert "libc.so" in linked.stdout
    assert set(re.findall(r"(\S+)\.so\S* =>", linked.stdout)) <= {"libc", "libm", "libpthread"}


def test_a_graph_that_calls_python_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="graph 'impure' calls the Python function 'finish'"):
        Exported.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_script_stands_alone(tmp_path):
    script = Exported().script()
    assert from_source(script).script() == script
    (tmp_path / "copy_of_module.py").write_text(script)
    check = "from copy_of_module import *; print(Exported().impure([1.0, 2.0]).tolist())"
    printed = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.append({str(tmp_path)!r}); {check}"],
        check=True,
        capture_output=True,
        text=True,
    )
    assert printed.stdout.strip() == str(Exported().impure([1.0, 2.0]).tolist())


def test_show_highlights(capsys):
    Exported.show()
    printed = capsys.readouterr().out
    assert "\x1b[" in printed and re.sub(r"\x1b\[[\d;]*m", "", printed) == Exported.script()


def test_a_cached_module_needs_no_compiler(monkeypatch):
    expected = Exported().main(X)
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", "")
    assert_array_equal(make_module(0.5)().main(X), expected)
    with pytest.raises(CompileError, match=r"need a C\+\+ compiler"):
        make_module(0.75)()


def test_a_failing_compiler_is_reported(monkeypatch):
    monkeypatch.setenv("CXX", "c++ --no-such-flag")
    with pytest.raises(CompileError, match="(?s)failed.*no-such-flag"):
        make_module(0.75)()


def test_the_baseline_instruction_set_gives_the_same_bits(monkeypatch):
    expected = Exported().main(X)
    monkeypatch.setattr(ortolan._native, "best_instruction_set", lambda: 0)
    assert_array_equal(make_module(0.5)().main(X), expected)


def test_a_damaged_library_is_rebuilt(monkeypatch, tmp_path):
    intact = Exported._library.load()
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / intact.name).write_bytes(intact.read_bytes()[:5000])
    monkeypatch.setenv("ORTOLAN_CACHE", str(tmp_path))
    assert_array_equal(make_module(0.5)().main(X), Exported().main(X))


def test_the_example(tmp_path):
    subprocess.run([sys.executable, "examples/hybrid/scorer.py", tmp_path], check=True)
    assert (tmp_path / "roots.onnx").exists()
