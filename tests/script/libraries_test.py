"""Hybrid modules with PyTorch, scikit-learn, the newest ONNX Runtime and a second compiler."""

import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from ortolan.script import BasePyModule
from ortolan.script import ir as I
from ortolan.script import relax as R
from ortolan.script import tir as T
from tests.script import benchmark

Matrix = R.Tensor(("m", "n"), "float32")
X = np.random.default_rng(0).standard_normal((4, 40), np.float32)


@I.ir_module
class Module(BasePyModule):
    @T.prim_func
    def energies(x: Matrix, y: T.Buffer(("m",))):
        for i in T.parallel(x.shape[0]):
            y[i] = 0
            for j in range(x.shape[1]):
                y[i] += T.tanh(x[i, j]) ** 2

    @T.prim_func
    def increment(x: T.Buffer(("n",), "bfloat16"), y: T.Buffer(("n",), "bfloat16")):
        for i in range(len(x)):
            y[i] = x[i] + 1

    @I.pyfunc
    def softmax(self, x):
        return torch.softmax(x, dim=1)

    @I.pyfunc
    def score(self, table):
        return self.call_tir(self.energies, [StandardScaler().fit_transform(table)])

    @R.function
    def activations(x: Matrix):
        positive = R.call_py_func("relu", (x,), out_sinfo=Matrix)
        return R.call_py_func("softmax", (positive,), out_sinfo=Matrix)

    @R.function
    def scores(x: Matrix):
        return R.call_py_func("score", (x * 2,), out_sinfo=R.Tensor(("m",), "float32"))

    @R.function
    def with_constant(x: R.Tensor((2,), "float32")):
        return x + R.call_py_func("bump", (R.const([1.0, 2.0]),), R.Tensor((2,), "float32"))

    @R.function
    def main(x: Matrix):
        return R.call_tir(Module.energies, (R.nn.relu(x),))


def energies(x):
    return (np.tanh(x) ** 2).sum(1)


def test_a_graph_chains_torch_functions():
    module = Module()
    module.add_python_function("relu", torch.relu)
    x = torch.from_numpy(X)
    expected = torch.softmax(torch.relu(x), 1)
    torch.testing.assert_close(module.activations(x), expected)
    module.add_python_function("softmax", lambda x: torch.softmax(x, 1), torch=True)
    assert_array_equal(module.activations(X), expected.numpy(), strict=True)
    assert isinstance(module.call_py_func("relu", [X]), np.ndarray)


def test_a_torch_layer_is_a_function():
    module, layer = Module(), torch.nn.Linear(40, 40)
    module.add_python_function("relu", layer)
    module.add_python_function("softmax", torch.nn.Softmax(1))
    assert_allclose(module.activations(X), layer(torch.from_numpy(X)).softmax(1).detach())


def test_torch_cannot_change_a_constant():
    module = Module()
    module.add_python_function("bump", lambda x: x.add_(1))
    assert [module.with_constant(torch.zeros(2)).tolist() for _ in range(2)] == [[2, 3]] * 2


def test_scikit_learn_feeds_a_kernel():
    expected = energies((X - X.mean(0)) / X.std(0))
    assert_allclose(Module().score(X), expected, rtol=1e-5)
    assert_allclose(Module().scores(X), expected, rtol=1e-5)


def test_memory_is_shared_with_torch():
    module = Module()
    x, storage = torch.from_numpy(X).requires_grad_(), torch.zeros(12)
    module.energies(x, storage[:4])
    module.energies(x.T.contiguous().T, storage[4::2])
    assert_allclose(storage[:4], energies(X), rtol=1e-5)
    assert_array_equal(storage[4::2], storage[:4])

    seen = []
    module.add_python_function("relu", lambda x: seen.append(x.data_ptr()) or x)
    module.activations(x)
    assert seen == [x.data_ptr()]


def test_torch_tensors_keep_their_type():
    module = Module()
    x = torch.arange(40, dtype=torch.bfloat16)
    torch.testing.assert_close(module.call_tir("increment", [x]), x + 1)
    with pytest.raises(TypeError, match="must be bfloat16.*float16"):
        module.call_tir("increment", [x.half()])
    with pytest.raises(TypeError, match='"x" must be bfloat16'):
        module.increment(x.to("meta"), x)


def test_an_export_from_clang_runs_in_the_newest_onnxruntime(tmp_path, monkeypatch):
    expected = Module().main(X)
    tool = Path(__file__).parents[2] / "tools" / "environment"
    toolchain = subprocess.check_output([tool, "toolchain"], text=True).strip()
    monkeypatch.setenv("CXX", f"{toolchain}/bin/clang++")
    monkeypatch.setenv("ORTOLAN_CACHE", str(tmp_path))
    model, library = Module.export(tmp_path, ["main"])
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(library))
    session = onnxruntime.InferenceSession(model, options)
    assert_array_equal(session.run(None, {"x": X})[0], expected)


def test_the_benchmark_checks_every_compiler(capsys):
    benchmark.time_kernels(seconds=0)
    assert "| ortolan µs | numba µs | tvm µs |" in capsys.readouterr().out
