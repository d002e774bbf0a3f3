"""ONNX's own backend tests, on each backend, through `ortolan.backend`."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test import BackendTest

import ortolan
import ortolan.backend

EXCLUSIONS = [
    line.split("\t") for line in Path(__file__).with_name("exclusions.tsv").read_text().splitlines()
]
BACKENDS = ["onednn", "reference"]


class Suite(BackendTest):
    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *args, **kwargs):
        """ONNX's own version walks into the rows of a sequence's tensors, and fails on scalars."""
        for expected, actual in zip(ref_outputs, outputs, strict=True):
            if isinstance(expected, list):
                assert isinstance(actual, list)
                cls.assert_similar_outputs(expected, actual, *args, **kwargs)
            else:
                super().assert_similar_outputs([expected], [actual], *args, **kwargs)


SUITE = Suite(ortolan.backend, __name__).test_cases


def cases(*kinds):
    for kind in kinds:
        group = SUITE[f"OnnxBackend{kind}ModelTest"]
        for method in vars(group):
            if method.endswith("_cpu"):
                name = method.removesuffix("_cpu")
                marks = [
                    pytest.mark.skip(why) for regex, why in EXCLUSIONS if re.fullmatch(regex, name)
                ]
                yield pytest.param(getattr(group, method), id=name, marks=marks)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "case", list(cases("Node", "Simple", "PyTorchConverted", "PyTorchOperator"))
)
def test_case(case, backend):
    case(None, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", list(cases("Real")))
def test_light_model(case, backend, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_MODELS", str(tmp_path))
    case(None, backend=backend)


def test_every_exclusion_names_a_case():
    names = [case.id for case in cases("Node", "Simple")]
    for regex, _ in EXCLUSIONS:
        assert any(re.fullmatch(regex, name) for name in names), regex


def test_run_node_names_its_outputs():
    node = onnx.helper.make_node("TopK", ["x", "k"], ["values", "indices"])
    outputs = ortolan.backend.run_node(node, [np.float32([1, 3, 2]), np.int64([2])])
    assert outputs["values"].tolist() == [3, 2]
    assert outputs[1].tolist() == [1, 2]


def test_run_node_takes_an_opset():
    node = onnx.helper.make_node("Clip", ["x"], ["y"], max=2.0)
    (y,) = ortolan.backend.run_node(node, [np.float32([1, 3])], opset_version=6)
    assert y.tolist() == [1, 2]


def test_other_devices_are_refused():
    assert not ortolan.backend.supports_device("CUDA")
    with pytest.raises(ortolan.InvalidArgument, match="CUDA"):
        ortolan.backend.prepare(onnx.ModelProto(), "CUDA")
