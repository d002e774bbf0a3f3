"""Models from ONNX's text syntax, and sessions with a library in either runtime."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser


def model(graph, **opsets):
    imports = ", ".join(f'"{d}" : {v}' for d, v in {"": 20, "test": 1, **opsets}.items())
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{graph}")


def session(runtime, library, proto, threads=2, **config):
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    if library is not None:
        options.register_custom_ops_library(str(library))
    return runtime.InferenceSession(proto.SerializeToString(), options)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def build(label):
    """Builds a library for the second tier, and returns its path."""
    root = Path(__file__).parents[2]
    subprocess.run(["tools/bazel", "build", "--show_result=0", label], cwd=root, check=True)
    return str((root / "bazel-bin" / label.removeprefix("//").replace(":", "/")).resolve())
