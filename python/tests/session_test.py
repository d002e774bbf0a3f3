"""Creating sessions, and their errors."""

import copy
import json
import os
import pickle
import queue
import shutil

import numpy as np
import onnx
import pytest

import ortolan
from python.tests import models

FEED = {"a": models.floats(1, 2), "b": models.floats(10, 20)}
X = np.ones((2, 64), np.float32)


def assert_dense(session):
    np.testing.assert_allclose(
        session.run(None, {"x": X})[0], np.tanh(X @ models.weights()), atol=1e-5
    )


@pytest.fixture
def session():
    return ortolan.InferenceSession(models.add_and_negate())


@pytest.fixture
def path(tmp_path):
    onnx.save(models.dense(), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def external(tmp_path):
    onnx.save(models.dense(), tmp_path / "model.onnx", save_as_external_data=True, location="w.bin")
    return tmp_path / "model.onnx"


@pytest.mark.parametrize(
    "form",
    [str, lambda p: p, lambda p: p.read_bytes(), lambda p: memoryview(p.read_bytes()), onnx.load],
)
@pytest.mark.parametrize("backend", ortolan.get_backends())
def test_forms_of_a_model(path, form, backend):
    session = ortolan.InferenceSession(form(path), backend=backend)
    assert session.backend == backend
    assert_dense(session)


def test_a_file_name_that_is_not_utf8(path):
    assert_dense(ortolan.InferenceSession(path.rename(path.with_name(os.fsdecode(b"\xff.onnx")))))


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        ("missing.onnx", ortolan.NoSuchFile, "missing.onnx"),
        ("", ortolan.NoSuchFile, "name of a file"),
        ("a\0b", ortolan.NoSuchFile, "name of a file"),
        (b"<html>", ortolan.InvalidProtobuf, "HTML"),
        (7, TypeError, "not int"),
        (models.parse("g (float x) => (float y) { y = Neg(z) }"), ortolan.InvalidGraph, '"z"'),
        (
            models.parse("g (float x) => (float y) { t = test.A(x)  y = test.B(t) }"),
            ortolan.NotImplemented,
            "(?s)A.*B",
        ),
    ],
)
def test_a_bad_model(model, error, message):
    with pytest.raises(error, match=message):
        ortolan.InferenceSession(model)


@pytest.mark.parametrize(
    ("option", "known"), [("backend", "onednn.*reference"), ("precision", "bf16, f32")]
)
def test_a_bad_option_lists_the_good_ones(path, option, known):
    with pytest.raises(ortolan.InvalidArgument, match=known):
        ortolan.InferenceSession(path, **{option: "other"})


def test_outputs_come_in_the_order_asked_for(session):
    assert np.array(session.run(["negated", "sum"], FEED)).tolist() == [[-1, -2], [11, 22]]
    assert np.array(session.run([], FEED)).tolist() == [[11, 22], [-1, -2]]
    assert len(session.run(output_names=["sum"], input_feed=FEED, run_options=None)) == 1


@pytest.mark.parametrize(
    ("names", "feed", "error", "message"),
    [
        (None, {}, ValueError, '"a", "b"'),
        (None, FEED | {"b": None}, ValueError, '"b"'),
        (None, {"a": FEED["a"], "B": FEED["b"]}, ValueError, '"b".*"B"'),
        (None, FEED | {"c": 1}, ortolan.InvalidArgument, '"c"'),
        (None, FEED | {"b": [[1]]}, ortolan.InvalidArgument, '"b"'),
        (None, FEED | {"b": [1, 2, 3]}, ortolan.InvalidArgument, "3"),
        (None, FEED | {1: 1}, TypeError, "strings"),
        (None, [1, 2], TypeError, "dict"),
        (["total"], FEED, ortolan.InvalidArgument, '"total".*sum'),
        ("sum", FEED, TypeError, "list of names"),
    ],
)
def test_a_bad_run_leaves_the_session_usable(session, names, feed, error, message):
    with pytest.raises(error, match=message):
        session.run(names, feed)
    assert session.run(["sum"], FEED)[0].tolist() == [11, 22]


def test_close(session):
    with session:
        (total,) = session.run(["sum"], FEED)
    with pytest.raises(ortolan.Fail, match="closed"):
        session.run(None, FEED)
    session.close()
    assert total.tolist() == [11, 22]


def test_other_providers_warn(path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider") as caught:
        session = ortolan.InferenceSession(
            path, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )
    assert caught[0].filename == __file__
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_a_misspelt_argument_warns(path):
    with pytest.warns(UserWarning, match="sess_option") as caught:
        ortolan.InferenceSession(path, sess_option=None, enable_fallback=False)
    assert len(caught) == 1


def test_placements_are_logged_when_verbose(path, capsys):
    ortolan.InferenceSession(path)
    assert capsys.readouterr().err == ""
    session = ortolan.InferenceSession(
        path, ortolan.SessionOptions(log_severity_level=0), backend="reference"
    )
    assert ("n1", "Tanh", "reference", "") in session.placements()
    assert 'node "n1" (Tanh) runs on reference' in capsys.readouterr().err


def test_options_are_copied_and_checked(path):
    options = ortolan.SessionOptions(intra_op_num_threads=1)
    session = ortolan.InferenceSession(path, options, backend="reference")
    options.intra_op_num_threads = 2
    assert session.threads == session.get_session_options().intra_op_num_threads == 1
    assert ortolan.InferenceSession(path, options).backend == "onednn"
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.raises(ortolan.InvalidArgument, match="lots"):
        options.add_session_config_entry("ortolan.memory_limit", "lots")
    options.set_load_cancellation_flag(True)
    with pytest.raises(ortolan.errors.ModelLoadCanceled):
        ortolan.InferenceSession(path, options)


def test_the_memory_limit():
    options = ortolan.SessionOptions()
    options.add_session_config_entry("ortolan.memory_limit", "1000000")
    session = ortolan.InferenceSession(models.dense(), options)
    with pytest.raises(MemoryError):
        session.run(None, {"x": np.ones((10000, 64), np.float32)})
    assert_dense(session)


def test_external_data_from_memory(external):
    data = external.with_name("w.bin").read_bytes()
    from_file, from_value, from_folder = (ortolan.SessionOptions() for _ in range(3))
    from_file.add_external_initializers_from_files_in_memory(["w.bin"], [data], [len(data)])
    from_value.add_external_initializers(["w"], [np.asfortranarray(models.weights())])
    from_folder.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(external.parent)
    )
    for options in (from_file, from_value, from_folder):
        assert_dense(ortolan.InferenceSession(external.read_bytes(), options))


def test_profile_gives_the_steps_of_one_run():
    session = ortolan.InferenceSession(models.counter())
    steps = session.profile({"trips": 3, "x": [0]})
    assert [(s.op_type, s.depth) for s in steps if s.op_type in ("Add", "Loop")] == [
        ("Add", 1)
    ] * 3 + [("Loop", 0)]
    assert steps[-1].duration_ns >= sum(step.duration_ns for step in steps[:-1]) > 0


def test_a_trace_is_written_once(path, tmp_path):
    options = ortolan.SessionOptions(enable_profiling=True, profile_file_prefix=f"{tmp_path}/trace")
    session = ortolan.InferenceSession(path, options)
    assert_dense(session)
    assert_dense(session)
    with open(session.end_profiling()) as file:
        assert [event["name"] for event in json.load(file)].count("model_run") == 2
    assert_dense(session)
    del session
    assert len(list(tmp_path.glob("trace*.json"))) == 1
    ortolan.InferenceSession(path, options)
    assert len(list(tmp_path.glob("trace*.json"))) == 2
    with ortolan.InferenceSession(path, options) as session:
        assert_dense(session)
    assert len(list(tmp_path.glob("trace*.json"))) == 3 and os.path.exists(session.end_profiling())
    assert ortolan.InferenceSession(path).end_profiling() == ""


def test_run_async(session):
    results = queue.Queue()
    session.run_async(["sum"], FEED, lambda *arguments: results.put(arguments), "good")
    outputs, tag, error = results.get(timeout=60)
    assert (outputs[0].tolist(), tag, error) == ([11, 22], "good", "")
    session.run_async(None, {}, lambda *arguments: results.put(arguments), "bad")
    outputs, tag, error = results.get(timeout=60)
    assert (outputs, tag) == ([], "bad") and "missing" in error


class Subclass(ortolan.InferenceSession):
    def __init__(self, path, label):
        super().__init__(path, ortolan.SessionOptions(intra_op_num_threads=1), backend="reference")
        self.label = label


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_pickling_keeps_the_class_and_the_options(path, duplicate):
    twin = duplicate(duplicate(Subclass(path, "mine")))
    assert (type(twin), twin.label, twin.threads, twin.backend) == (
        Subclass,
        "mine",
        1,
        "reference",
    )
    assert_dense(twin)
    assert_dense(duplicate(ortolan.InferenceSession(models.dense())))


def test_a_pickle_outlives_the_file(path):
    session = ortolan.InferenceSession(path)
    pickled = pickle.dumps(session)
    onnx.save(models.add_and_negate(), path)
    assert_dense(pickle.loads(pickled))
    with pytest.raises(pickle.PicklingError, match="has changed"):
        pickle.dumps(session)


def test_a_pickle_finds_external_data(external, monkeypatch):
    monkeypatch.chdir(external.parent)
    pickled = pickle.dumps(ortolan.InferenceSession("model.onnx"))
    monkeypatch.undo()
    assert_dense(pickle.loads(pickled))
    shutil.move(external, external.with_name("moved.onnx"))
    assert_dense(pickle.loads(pickled))
