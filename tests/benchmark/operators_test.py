"""The operator sweep covers the models, and its cases are right."""

import subprocess
import sys

import onnx

from tests.benchmark.operators import trials
from tests.benchmark.operators.trial import Size
from tests.models.catalog import MODELS


def operators_of(graph):
    for node in graph.node:
        yield node.domain, node.op_type
        for attribute in node.attribute:
            yield from operators_of(attribute.g)


def test_every_operator_of_the_models_has_every_size():
    used = set()
    for model in MODELS.values():
        used.update(operators_of(onnx.load(model.path(), load_external_data=False).graph))
    assert len(used) > 90
    swept = {(trial.node.domain, trial.node.op_type, trial.size) for trial in trials()}
    assert {(*operator, size) for operator in used for size in Size} - swept == set()


def test_outputs_match_onnx_runtime():
    for trial in trials():
        print(trial.name)
        trial.check(threads=2)


def test_the_command_ends_with_a_summary():
    command = [sys.executable, "-m", "tests.benchmark.operators", "^Relu"]
    assert "3 cases, geometric mean" in subprocess.check_output(command, text=True)
