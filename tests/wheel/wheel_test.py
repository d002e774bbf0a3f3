"""pip builds a wheel that works by itself, outside the checkout, beside PyPI's packages."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.models.catalog import MODELS

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}

RUN_BESIDE_PEERS = """
import importlib, sys
for name in sys.argv[3:]:
    importlib.import_module(name)
import numpy, onnx, onnxruntime, ortolan
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf

model, feeds = sys.argv[1], dict(numpy.load(sys.argv[2]))
onnx.checker.check_model(model)
(actual,) = ortolan.InferenceSession(model).run(None, feeds)
(expected,) = onnxruntime.InferenceSession(model).run(None, feeds)
assert abs(actual - expected).max() <= 1e-4 * abs(expected).max()

# Each library's exceptions still reach Python.
for load, error in [
    (lambda: ortolan.InferenceSession(b"damaged"), ortolan.InvalidProtobuf),
    (lambda: onnx.checker.check_model(onnx.ModelProto()), onnx.checker.ValidationError),
    (lambda: onnxruntime.InferenceSession(b"damaged"), InvalidProtobuf),
]:
    try:
        load()
    except error:
        continue
    sys.exit(f"{error} was not raised")
"""

RUN_ALONE = """
import sys, numpy, ortolan
(output,) = ortolan.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2])))
numpy.save(sys.argv[3], output)
print(open("/proc/self/maps").read())
"""

RUN_ON_PROVIDER = """
import sys, numpy, onnxruntime, ortolan
onnxruntime.register_execution_provider_library("ortolan", ortolan.plugin_path())
devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == "OrtolanExecutionProvider"]
options = onnxruntime.SessionOptions()
options.add_provider_for_devices(devices, {})
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
model, feeds = sys.argv[1], dict(numpy.load(sys.argv[2]))
(actual,) = onnxruntime.InferenceSession(model, options, enable_fallback=False).run(None, feeds)
(expected,) = onnxruntime.InferenceSession(model).run(None, feeds)
assert abs(actual - expected).max() <= 1e-4 * abs(expected).max()
"""

RUN_THROWING_PLUGIN = """
import onnx.parser, ortolan
model = onnx.parser.parse_model(
    '<ir_version: 10, opset_import: ["test": 1]> g (float x) => (float y) { y = test.Op(x) }')
session = ortolan.CustomOpSession(model, library="throwing.so")
for _ in range(2):
    try:
        session.run(None, {"x": 1.0})
    except ortolan.RuntimeException as error:
        print(error)
"""


def run(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, env=ENVIRONMENT, text=True)


def tool_environment(name):
    return Path(run(ROOT / "tools/environment", name, cwd=ROOT).strip())


class Venv:
    def __init__(self, base_python, folder, *requirements):
        self.folder = folder
        run(base_python, "-m", "venv", folder, cwd=folder)
        self.python("-m", "pip", "install", "--quiet", *requirements)
        np.savez(folder / "feeds.npz", **MODELS["minilm"].inputs("1x16"))

    def python(self, *arguments):
        return run(self.folder / "bin/python", *arguments, cwd=self.folder)

    def run_minilm(self, script, *arguments):
        return self.python("-c", script, MODELS["minilm"].path(), "feeds.npz", *arguments)


@pytest.fixture(scope="module")
def from_checkout(tmp_path_factory):
    return Venv(sys.executable, tmp_path_factory.mktemp("venv"), ROOT, "onnxruntime")


@pytest.fixture(scope="module")
def from_git_on_newest_python(tmp_path_factory):
    python = tool_environment("newest-python") / "bin/python"
    # The other dependencies can take months to publish wheels for a new Python.
    packages = ["--no-deps", f"git+file://{ROOT}", "numpy", "ml_dtypes"]
    return Venv(python, tmp_path_factory.mktemp("venv"), *packages)


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["ortolan", "numpy", "onnx", "onnxruntime"])), ids="-".join
)
def test_any_import_order(from_checkout, order):
    from_checkout.run_minilm(RUN_BESIDE_PEERS, *order)


@pytest.mark.parametrize("installation", ["from_checkout", "from_git_on_newest_python"])
def test_is_self_contained(installation, request):
    import onnxruntime

    venv = request.getfixturevalue(installation)
    mapped = venv.run_minilm(RUN_ALONE, "output.npy")
    assert f"{venv.folder}/lib" in mapped and "/ortolan/_libs/libortolan-" in mapped
    assert str(tool_environment("toolchain")) not in mapped and "bazel-out" not in mapped

    model = MODELS["minilm"]
    (expected,) = onnxruntime.InferenceSession(model.path()).run(None, model.inputs("1x16"))
    actual = np.load(venv.folder / "output.npy")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * abs(expected).max())


def test_the_plugin_runs_in_pypis_onnxruntime(from_checkout):
    from_checkout.run_minilm(RUN_ON_PROVIDER)


def test_hosts_a_plugin_that_throws_from_the_systems_runtime(from_checkout):
    headers = tool_environment("toolchain") / "include/onnxruntime/core/session"
    source = ROOT / "tests/wheel/throwing_plugin.cc"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{ROOT}", f"-I{headers}"]
    run("c++", *flags, source, "-o", "throwing.so", cwd=from_checkout.folder)
    assert from_checkout.python("-c", RUN_THROWING_PLUGIN).count("from another libstdc++") == 2


def test_the_drop_in_library_serves_a_c_program(from_checkout):
    library = from_checkout.python("-c", "import ortolan; print(ortolan.library_path())").strip()
    assert Path(library).is_relative_to(from_checkout.folder)
    headers = tool_environment("toolchain") / "include/onnxruntime/core/session"
    source = ROOT / "tests/c_api/clients/unloading_client.c"
    run("cc", f"-I{headers}", source, "-ldl", "-o", "client", cwd=from_checkout.folder)
    output = run("./client", library, MODELS["minilm"].path(), cwd=from_checkout.folder)
    assert output == "released\n" * 3


def test_compiles_and_exports_a_hybrid_module(from_checkout, tmp_path):
    assert "without Python" in from_checkout.python(ROOT / "examples/hybrid/scorer.py", tmp_path)
    assert (tmp_path / "libkernels.so").exists()


def test_has_the_licenses_of_what_it_bundles(from_checkout):
    files = from_checkout.folder.glob("lib/*/site-packages/ortolan-*.dist-info/**/licenses/*/*")
    packages = {file.parent.name for file in files}
    assert packages >= {"libabseil", "libhwy", "libonnx", "libprotobuf", "libstdcxx", "onednn"}
