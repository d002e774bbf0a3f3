"""Model files as they turn up in the wild, whole and broken."""

import io
import os
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ortolan

WEIGHTS = np.arange(1000, dtype=np.float32)
FOLDER_KEY = "session.model_external_initializers_file_folder_path"


def model_of(weights):
    graph = helper.make_graph(
        [helper.make_node("Neg", ["x"], ["n"]), helper.make_node("Sub", ["weights", "n"], ["y"])],
        "add",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1000])],
        [weights],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def inline_model():
    return model_of(numpy_helper.from_array(WEIGHTS, "weights"))


def external_model(location, **entries):
    weights = onnx.TensorProto(
        name="weights",
        data_type=onnx.TensorProto.FLOAT,
        dims=[1000],
        data_location=onnx.TensorProto.EXTERNAL,
    )
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    return model_of(weights).SerializeToString()


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def assert_adds(model, options=None):
    (y,) = ortolan.InferenceSession(model, options).run(None, {"x": np.array(2, np.float32)})
    np.testing.assert_array_equal(y, WEIGHTS + 2)


@pytest.mark.parametrize("subfolder", ["", "onnx"])
def test_a_hub_cache_of_links(tmp_path, subfolder):
    snapshot = tmp_path / "snapshots" / "revision" / subfolder
    snapshot.mkdir(parents=True)
    for name, blob, contents in [
        ("model.onnx", "1a", external_model("model.onnx_data")),
        ("model.onnx_data", "2b", WEIGHTS.tobytes()),
    ]:
        (snapshot / name).symlink_to(
            os.path.relpath(write(tmp_path / "blobs" / blob, contents), snapshot)
        )
    assert_adds(snapshot / "model.onnx")


@pytest.mark.parametrize(
    "location",
    [
        "ABSOLUTE",
        "../outside",
        "inner/../../outside",
        "link",
        "linked_folder/outside",
        "inner",
        "pipe",
        "short",
        "missing",
    ],
)
def test_bad_external_data_is_refused_by_name(tmp_path, location):
    outside, folder = write(tmp_path / "outside", WEIGHTS.tobytes()), tmp_path / "model"
    write(folder / "short", WEIGHTS.tobytes()[:-1])
    (folder / "inner").mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "linked_folder").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    location = location.replace("ABSOLUTE", str(outside))
    with pytest.raises(ortolan.Fail) as error:
        ortolan.InferenceSession(write(folder / "model.onnx", external_model(location)))
    assert '"weights"' in str(error.value)
    assert f'"{location}"' in str(error.value)


@pytest.mark.parametrize("offset", [3, (4 << 30) + 4097])
def test_external_data_at_any_offset(tmp_path, offset):
    with open(tmp_path / "data", "wb") as file:
        file.seek(offset)
        file.write(WEIGHTS.tobytes())
    assert_adds(
        write(tmp_path / "model.onnx", external_model("data", offset=offset, length=WEIGHTS.nbytes))
    )
    (tmp_path / "data").unlink()


def test_bytes_with_external_data(tmp_path):
    model = external_model("data")
    with pytest.raises(ortolan.Fail, match=FOLDER_KEY):
        ortolan.InferenceSession(model)
    by_folder, by_buffer = ortolan.SessionOptions(), ortolan.SessionOptions()
    by_folder.add_session_config_entry(
        FOLDER_KEY, str(write(tmp_path / "data", WEIGHTS.tobytes()).parent)
    )
    assert_adds(model, by_folder)
    by_buffer.add_external_initializers_from_files_in_memory(
        ["data"], [WEIGHTS.tobytes()], [WEIGHTS.nbytes]
    )
    assert_adds(model, by_buffer)


def zip_bytes():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.pkl", "")
    return buffer.getvalue()


HEADER = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
IMPOSTORS = {
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:"
    + b"0" * 64
    + b"\nsize 9\n",
    "HTML": b"\n<!DOCTYPE html>\n<html><body>Not found</body></html>",
    "empty": b"",
    "cut.off": inline_model().SerializeToString()[:2000],
    "zip": zip_bytes(),
    "safetensors": len(HEADER).to_bytes(8, "little") + HEADER + bytes(4),
}


@pytest.mark.parametrize("kind", IMPOSTORS)
def test_an_error_says_what_the_file_seems_to_be(tmp_path, kind):
    path = write(tmp_path / "model.onnx", IMPOSTORS[kind])
    for source in path, IMPOSTORS[kind]:
        with pytest.raises(ortolan.InvalidProtobuf, match=kind):
            ortolan.InferenceSession(source)


def test_a_newer_ir_version_loads():
    model = inline_model()
    model.ir_version = onnx.IR_VERSION + 1
    assert_adds(model)


def test_a_newer_opset_is_refused_with_both_versions():
    model, newest = inline_model(), onnx.defs.onnx_opset_version()
    model.opset_import[0].version = newest + 1
    with pytest.raises(ortolan.Fail, match=rf"\b{newest + 1}\b.*\b{newest}\b"):
        ortolan.InferenceSession(model)


def test_an_untidy_graph_loads():
    model = inline_model()
    model.graph.node.reverse()
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "unused"))
    model.graph.input.insert(
        0, helper.make_tensor_value_info("weights", onnx.TensorProto.FLOAT, [1000])
    )
    model.opset_import.add(domain="never.used", version=7)
    assert_adds(model)
    feed = {"x": np.array(2, np.float32), "weights": -WEIGHTS}
    np.testing.assert_array_equal(ortolan.InferenceSession(model).run(None, feed)[0], 2 - WEIGHTS)


@pytest.mark.parametrize("flat", [False, True])
def test_a_sparse_initializer(flat):
    model = inline_model()
    del model.graph.initializer[:]
    indices = np.arange(1, 1000) if flat else np.arange(1, 1000)[:, None]
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(
            numpy_helper.from_array(WEIGHTS[1:], "weights"),
            numpy_helper.from_array(indices),
            [1000],
        )
    )
    assert_adds(model)


def test_local_functions_nest_and_pass_attributes():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        g (float[2] x) => (float[2] y) { t = local.Twice<slope = 0.5>(x) y = local.Leak(t) }
        <domain: "local", opset_import: ["": 21]>
        Leak <a: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }
        <domain: "local", opset_import: ["local": 1]>
        Twice <slope> (x) => (y) {
            t = local.Leak<a: float = @slope>(x)
            y = local.Leak<a: float = @slope>(t)
        }""")
    (y,) = ortolan.InferenceSession(model).run(None, {"x": np.float32([-16, 3])})
    assert y.tolist() == [-1, 3]
