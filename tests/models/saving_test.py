"""What Ortolan saves as the optimised model is standard ONNX that gives the same results."""

import numpy as np
import onnx
import onnxruntime
import pytest

import ortolan
from tests.models.catalog import MODELS
from tests.models.compare import largest_error

# Between them: subgraphs, quantised and half weights, other domains, maps and external data.
SAVED = [
    "minilm",
    "minilm-int8",
    "minilm-q4",
    "minilm-fp16",
    "silero-vad",
    "ocr-orientation",
    "t5-encoder-dynamo",
    "random-forest-zipmap",
    "text-pipeline",
]


def save(source, destination):
    options = ortolan.SessionOptions()
    options.optimized_model_filepath = destination
    ortolan.InferenceSession(source, options)


@pytest.mark.parametrize("name", SAVED)
def test_onnxruntime_runs_the_saved_model(name, tmp_path):
    model = MODELS[name]
    path = tmp_path / "saved.onnx"
    save(model.path(), path)
    onnx.checker.check_model(path)
    feeds = model.inputs(next(iter(model.cases)))
    expected = onnxruntime.InferenceSession(model.path()).run(None, feeds)
    actual = onnxruntime.InferenceSession(path).run(None, feeds)
    assert largest_error(actual, expected) <= model.tolerance


def test_weights_past_two_gigabytes_go_to_a_file_of_their_own(tmp_path):
    size = 2**31 + 4096
    with (tmp_path / "table.bin").open("wb") as file:
        file.seek(size - 1)
        file.write(b"\x07")
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        lookup (int64[n] i) => (uint8[n] y) { y = Gather(table, i) }""")
    model.graph.initializer.add(
        name="table",
        data_type=onnx.TensorProto.UINT8,
        dims=[size],
        data_location=onnx.TensorProto.EXTERNAL,
    ).external_data.add(key="location", value="table.bin")
    (tmp_path / "large.onnx").write_bytes(model.SerializeToString())

    data = tmp_path / "saved.onnx.data"
    try:
        save(tmp_path / "large.onnx", tmp_path / "saved.onnx")
        assert data.stat().st_size == size
        session = onnxruntime.InferenceSession(tmp_path / "saved.onnx")
        assert session.run(None, {"i": np.array([0, size - 1])})[0].tolist() == [0, 7]
    finally:
        data.unlink(missing_ok=True)
