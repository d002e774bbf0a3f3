"""`replace_onnxruntime` and `ortolan exec`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ortolan
from python.tests.processes import run_python

USES_ONNXRUNTIME = """
import importlib.metadata, importlib.util, pickle, sys
assert importlib.util.find_spec("onnxruntime") and importlib.metadata.version("onnxruntime")
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf, NotImplemented
assert ort.__version__.startswith("1.") and "Ortolan" in ort.get_build_info()
assert pickle.loads(pickle.dumps(ort.SessionOptions())).intra_op_num_threads == 0
try:
    ort.InferenceSession(b"damaged")
    sys.exit("no error")
except ort.capi._pybind_state.InvalidProtobuf:
    pass
assert "onnxruntime" not in open("/proc/self/maps").read()
"""


def execute(*command, **options):
    return subprocess.run(
        [sys.executable, "-m", "ortolan", "exec", *command],
        capture_output=True,
        text=True,
        **options,
    )


def output_of(*command, **options):
    result = execute(*command, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_inside_a_process():
    run_python("ortolan.replace_onnxruntime()\nortolan.replace_onnxruntime()" + USES_ONNXRUNTIME)


def test_too_late_is_an_error():
    with pytest.raises(RuntimeError, match="imported already"):
        ortolan.replace_onnxruntime()


def test_grandchildren_are_covered():
    output_of("sh", "-c", '"$0" -c "$1"', sys.executable, USES_ONNXRUNTIME)


def test_a_python_that_has_neither_package(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    packages = next(tmp_path.glob("lib/*/site-packages"))
    (packages / "numpy").symlink_to(Path(np.__file__).parent)
    environment = json.loads(output_of("--json"))
    environment["PYTHONPATH"] = environment["PYTHONPATH"].split(os.pathsep)[0]
    subprocess.run(
        [tmp_path / "bin/python", "-B", "-c", USES_ONNXRUNTIME],
        env=environment,
        cwd=tmp_path,
        check=True,
    )


def test_the_pure_python_tools_still_work(tmp_path):
    code = f"""
import onnx
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.fusion_options import FusionOptions
from python.tests import models
quantize_dynamic(models.dense(), "{tmp_path}/out.onnx")
assert "MatMulInteger" in [node.op_type for node in onnx.load("{tmp_path}/out.onnx").graph.node]
"""
    result = execute(sys.executable, "-c", code + USES_ONNXRUNTIME)
    assert result.returncode == 0, result.stderr


def test_other_programs_load_nothing_and_keep_their_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine = True")
    environment = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path}"}
    code = "import sys, sitecustomize; print(sitecustomize.mine, 'numpy' in sys.modules)"
    assert output_of(sys.executable, "-c", code, env=environment) == "True False\n"
    assert "libortolan" not in output_of("cat", "/proc/self/maps")


def test_a_python_that_escapes_is_reported():
    result = execute(sys.executable, "-I", "-c", "import onnxruntime")
    assert result.returncode == 0 and result.stderr.count("is using ONNX Runtime") == 1


def test_a_linked_native_program():
    program = "python/tests/print_build_info"
    assert "Ortolan" not in subprocess.check_output([program], text=True)
    assert "Ortolan" in output_of(program)


def test_a_library_opened_by_its_path():
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"
    libraries = output_of(sys.executable, "-c", code, library)
    assert ortolan.library_path() in libraries and str(library.resolve()) not in libraries


def test_arguments_exit_codes_and_signals_are_the_programs(tmp_path):
    assert output_of("echo", "--json", "-h", "a b") == "--json -h a b\n"
    assert execute("sh", "-c", "exit 7").returncode == 7
    assert execute("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE
    assert execute("no-such-program").returncode == 127
    assert execute(shutil.copyfile(__file__, tmp_path / "app.py")).returncode == 126
