"""Builds models of one node, and checks both backends against an outside oracle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import ortolan

BACKENDS = ["reference", "onednn"]
MICROSOFT = "com.microsoft"


def normal(*shape: int, dtype: Any = np.float32, scale: float = 1, seed: int = 0) -> Any:
    rng = np.random.default_rng([seed, *shape])
    return np.asarray(scale * rng.standard_normal(shape)).astype(dtype)


def ints(*values: int, dtype: Any = np.int64) -> Any:
    return np.array(values, dtype)


def floats(*values: float) -> Any:
    return np.array(values, np.float32)


def declare(name: str, array: Any) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)


def assert_close(actual: Any, expected: Any, tolerance: float = 2e-5) -> None:
    """The tolerance is a share of the largest finite value. Only floats get any."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "iubO":
        np.testing.assert_array_equal(actual, expected)
        return
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict[str, Any]

    def session(self, backend: str, threads: int = 1) -> ortolan.InferenceSession:
        options = ortolan.SessionOptions()
        options.intra_op_num_threads = threads
        return ortolan.InferenceSession(self.model, options, backend=backend)

    def expect(self, *expected: Any, tolerance: float = 2e-5) -> None:
        # Three threads split work unevenly.
        for backend, threads in [("reference", 1), ("onednn", 1), ("onednn", 3)]:
            results = self.session(backend, threads).run(None, self.feeds)
            for actual, wanted in zip(results, expected, strict=True):
                assert_close(actual, wanted, tolerance)

    def from_ort(self) -> list[Any]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        return list(session.run(None, self.feeds))

    def matches_ort(self, tolerance: float = 2e-5) -> None:
        self.expect(*self.from_ort(), tolerance=tolerance)

    def matches_specification(self, tolerance: float = 2e-5) -> None:
        self.expect(*ReferenceEvaluator(self.model).run(None, self.feeds), tolerance=tolerance)

    def fails(self, message: str) -> None:
        for backend in BACKENDS:
            with np.testing.assert_raises_regex(ortolan.Fail, message):
                self.session(backend).run(None, self.feeds)

    def is_tuned(self) -> bool:
        """Whether the node's own operator stays off the reference backend."""
        fallbacks = [
            each for each in self.session("onednn").placements() if each.backend != "onednn"
        ]
        return self.model.graph.node[0].op_type not in [each.op_type for each in fallbacks]


def node(
    op_type: str,
    *inputs: Any,
    outputs: int | Sequence[bool] = 1,
    constants: Sequence[int] = (),
    opset: int = 22,
    domain: str = "",
    **attributes: Any,
) -> Case:
    """An input of None is omitted, and so is an output of False. `constants` indexes inputs."""
    arrays = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs) if value is not None}
    stored = [name for i in constants if (name := f"x{i}") in arrays]
    feeds = {name: array for name, array in arrays.items() if name not in stored}
    wanted = [True] * outputs if isinstance(outputs, int) else outputs
    names = [f"y{i}" if is_wanted else "" for i, is_wanted in enumerate(wanted)]
    arguments = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    while arguments and not arguments[-1]:
        arguments.pop()
    graph = helper.make_graph(
        [helper.make_node(op_type, arguments, names, domain=domain, **attributes)],
        op_type,
        [declare(name, array) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in names if name],
        [numpy_helper.from_array(arrays[name], name) for name in stored],
    )
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds)


def parse(
    text: str, constants: dict[str, Any] | None = None, opset: int = 21, **feeds: Any
) -> Case:
    """Reads a graph in ONNX's text format."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')
    for name, value in (constants or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return Case(model, {name: np.asarray(value) for name, value in feeds.items()})
