"""`ortolan run`, `inspect`, `compare` and `profile` on small models."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import ortolan
from ortolan.cli import main
from ortolan.cli.divergence import first_divergence
from ortolan.cli.results import difference
from python.tests import models

PLUGIN = Path("python/tests/faulty_plugin.so").absolute()
MODEL_COMMANDS = ["run", "inspect", "compare --seconds 0.05", "profile"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(models.add_and_negate(), "add.onnx")
    onnx.save(models.dense(), "dense.onnx")


def invoke(command, code=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "Traceback" not in result.stderr
    return result


def report(command, code=0):
    return json.loads(invoke(f"{command} --json", code).stdout)


@pytest.mark.parametrize("command", main.commands)
def test_help(command):
    assert "--json" in invoke(f"{command} --help").stdout


@pytest.mark.parametrize("command", MODEL_COMMANDS)
def test_a_bad_file(command):
    Path("page.onnx").write_text("<!DOCTYPE html>")
    assert "HTML" in invoke(f"{command} page.onnx", 2).stderr
    assert report(f"{command} missing.onnx", 2)["error"]["type"] == "NoSuchFile"


@pytest.mark.parametrize("command", [*MODEL_COMMANDS, "inspect --steps"])
def test_names_stay_text(command):
    model, name = models.dense(), "[/red]\x1b[2J$\\x$"
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    onnx.save(model, "odd.onnx")
    printed = invoke(f"{command} odd.onnx").stdout
    assert "[/red]\\x1b[2J" in printed and "\x1b" not in printed


def test_a_terminal_gets_a_progress_bar():
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "ortolan", "run", "add.onnx", "-n2", "--json"]
    output = subprocess.check_output(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert json.loads(output)["median_ms"] > 0 and b"100%" in os.read(reader, 1 << 16)


@pytest.mark.parametrize(
    "inputs",
    [
        "a.npy -i b.npy",
        "b=b.npy -i a.npy",
        "both.npz",
        "unnamed.npz",
        "set/input_1.pb -i a.npy",
        "set",
    ],
)
def test_run_reads_files(inputs):
    a, b = models.floats(1, 2), models.floats(10, 20)
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("both.npz", b=b, a=a)
    np.savez("unnamed.npz", a, b)
    os.mkdir("set")
    onnx.save_tensor(onnx.numpy_helper.from_array(a), "set/input_0.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(b, "b"), "set/input_1.pb")
    assert "11 22" in invoke(f"run add.onnx -i {inputs} -o out.npz").stdout
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == {
        "sum": [11, 22],
        "negated": [-1, -2],
    }


@pytest.mark.parametrize(
    ("options", "size"), [("", 1), ("--dim N=5", 5), ("--shape b=7", 7), ("-i three.npy", 3)]
)
def test_random_inputs_agree_on_their_sizes(options, size):
    np.save("three.npy", models.floats(1, np.nan, np.inf))
    assert [entry["shape"] for entry in report(f"run add.onnx {options}")["inputs"]] == [[size]] * 2


def test_free_dimensions_get_their_usual_sizes():
    model = models.parse(
        "g (float[batch, channels, height, past, total, length] x) => (float[] y) { y = Neg(x) }"
    )
    model.graph.input[0].type.tensor_type.shape.dim[4].dim_param = "past + length"
    onnx.save(model, "free.onnx")
    assert report("run free.onnx")["inputs"][0]["shape"] == [1, 3, 224, 0, 128, 128]


def test_ranges_and_seeds():
    def negated(seed):
        return report(f"run add.onnx --dim N=100 --range a=2:3.5 --seed {seed}")["outputs"][1]

    assert -3.5 <= negated(1)["min"] < negated(1)["max"] <= -2
    assert negated(1) == negated(1) != negated(2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dim M=2", 'no dimension "M"; it has: N'),
        ("--shape c=2", 'no input "c"; it has: a, b'),
        ("--shape a=two", "NAME=AxBxC"),
        ("--range a=2:1", "empty"),
        ("--shape a=2 --shape b=3", "Random inputs may not suit"),
        ("-i missing.npy", "missing.npy"),
        ("-i add.onnx", "not a .npy"),
        ("-i pickled.npy", "pickle"),
        ("-i a.npy -i a.npy -i a.npy", "no input left"),
        ("-i a=a.npy -i a=a.npy", "twice"),
        ("-o missing/out.npz", "missing/out.npz"),
    ],
)
def test_bad_inputs(options, message):
    np.save("a.npy", models.floats(1))
    np.save("pickled.npy", np.array([{}]))
    assert message in invoke(f"run add.onnx {options}", 2).stderr


def test_inspect():
    found = report("inspect dense.onnx --backend reference")
    assert found["inputs"] == [{"name": "x", "type": "tensor(float)", "shape": ["N", 64]}]
    assert (found["operators"], found["parameters"]) == ({"MatMul": 1, "Tanh": 1}, 64 * 64)
    assert [(step["node"], step["backend"]) for step in found["plan"]] == [
        ("n0", "reference"),
        ("n1", "reference"),
    ]


def test_inspect_lists_all_that_is_unsupported():
    onnx.save(
        models.parse("g (float x) => (float y) { t = test.Foo(x)  y = test.Bar(t) }"), "new.onnx"
    )
    found = report("inspect new.onnx", 1)
    assert "Foo" in found["unsupported"] and "Bar" in found["unsupported"]
    assert "cannot run" in invoke("inspect new.onnx", 1).stdout


@pytest.mark.parametrize(
    ("options", "peer"), [("", "ONNX Runtime"), ("--against reference", "reference")]
)
def test_compare(options, peer):
    found = report(f"compare dense.onnx --seconds 0.05 {options}")
    assert found["matches"] and peer in found["against"] and found["speed"]["speedup"] > 0


def test_compare_never_takes_ortolan_for_onnxruntime():
    command = [sys.executable, "-m", "ortolan"]
    output = subprocess.check_output(
        [*command, "exec", *command, "compare", "add.onnx", "--seconds=0", "--json"]
    )
    assert json.loads(output)["against"] == "the reference backend"


CHAIN = """g (float[N,64] x) => (float[N,64] y) {{
    a = MatMul(x, w)  b = Tanh(a)  c = {}(b)  d = MatMul(c, w)  y = Add(d, a)
}}"""


@pytest.mark.parametrize("external", [False, True])
def test_compare_finds_a_planted_fault(external):
    onnx.save(
        models.parse(CHAIN.format("test.Copy"), w=models.weights()),
        "faulty.onnx",
        save_as_external_data=external,
    )
    command = f"compare faulty.onnx --plugin {PLUGIN} --seconds 0"
    node = report(command, 1)["first_divergence"]
    assert (node["node"], node["op_type"], node["output"], node["only_when_fused"]) == (
        "n2",
        "Copy",
        "c",
        False,
    )
    assert node["relative"] == pytest.approx(1, abs=1e-4)
    assert 'part at node "n2" (Copy)' in invoke(command, 1).stdout


def test_the_search_finds_a_fault_that_needs_a_fusion():
    def sound(path):
        session = ortolan.InferenceSession(path)
        outputs = session.run(None, {"x": np.ones((1, 64), np.float32)})
        return dict(zip((arg.name for arg in session.get_outputs()), outputs))

    def fuses_tanh_and_relu_wrongly(path):
        results = sound(path)
        return {
            name: value + ("b" not in results and name != "a") for name, value in results.items()
        }

    onnx.save(models.parse(CHAIN.format("Relu"), w=models.weights()), "chain.onnx")
    node = first_divergence(Path("chain.onnx"), fuses_tanh_and_relu_wrongly, sound, 1e-4)
    assert (node["node"], node["only_when_fused"]) == ("n2", True)


@pytest.mark.parametrize(
    ("actual", "expected", "same"),
    [
        (models.floats(100, 0.001), models.floats(100, 0), True),
        (models.floats(100, 0.1), models.floats(100, 0), False),
        (models.floats(np.nan, np.inf), models.floats(np.nan, np.inf), True),
        (models.floats(np.nan), models.floats(1), False),
        (models.floats(np.inf, 2), models.floats(np.inf, 1), False),
        (models.floats(-np.inf), models.floats(np.inf), False),
        (models.floats(1e-9), models.floats(0), False),
        (models.floats(1), models.floats(1, 1), False),
        (models.floats(1), np.ones(1), False),
        (np.array(1.0), np.array(1.0), True),
        (np.array([10**6, 1]), np.array([10**6, 2]), False),
        (np.array(["a"], object), np.array(["ab"], object), False),
        ([{1: 0.5, 2: 0.25}], [{2: 0.25, 1: 0.5}], True),
        ([models.floats(1)], [], False),
        (None, None, True),
    ],
)
def test_difference(actual, expected, same):
    assert difference(actual, expected).within(1e-4) == same


def test_profile():
    found = report(
        "profile dense.onnx --optimization none --dim N=10 --trace trace.json --chart chart.svg"
    )
    product = found["steps"][0]
    assert (product["op_type"], product["calls"], product["flops"]) == (
        "MatMul",
        1,
        2 * 10 * 64 * 64,
    )
    assert product["gflops_per_second"] == pytest.approx(product["flops"] / product["ms"] / 1e6)
    assert any("n1" in event["name"] for event in json.loads(Path("trace.json").read_text()))
    assert ElementTree.parse("chart.svg").getroot().tag.endswith("svg")
    assert "image type" in invoke("profile dense.onnx --chart chart.txt", 2).stderr


def test_profile_counts_a_loops_body_apart():
    onnx.save(models.counter(), "loop.onnx")
    found = report("profile loop.onnx --range trips=50:50")
    assert {row["op_type"]: row["calls"] for row in found["operators"]}.items() >= {
        ("Add", 50),
        ("Loop", 1),
    }
