"""A model beyond protobuf's limit of 2 GB."""

import numpy as np
import onnx
from onnx import helper

import ortolan

ROWS, WIDTH = 600_000, 1024


def test_a_table_of_over_two_gigabytes(tmp_path):
    rows = np.int64([0, ROWS // 2, ROWS - 1])
    values = np.random.default_rng(0).standard_normal((3, WIDTH), np.float32)
    data = np.memmap(tmp_path / "data", np.float32, "w+", shape=(ROWS, WIDTH))
    data[rows] = values
    data.flush()
    assert data.nbytes > 2 << 30

    table = onnx.TensorProto(
        name="table",
        data_type=onnx.TensorProto.FLOAT,
        dims=data.shape,
        data_location=onnx.TensorProto.EXTERNAL,
    )
    table.external_data.add(key="location", value="data")
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "rows"], ["picked"]),
            helper.make_node("Gemm", ["picked", "table"], ["scores"], transB=1),
        ],
        "tied_embeddings",
        [helper.make_tensor_value_info("rows", onnx.TensorProto.INT64, ["n"])],
        [helper.make_empty_tensor_value_info(name) for name in ("picked", "scores")],
        [table],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())

    with ortolan.InferenceSession(tmp_path / "model.onnx") as session:
        picked, scores = session.run(None, {"rows": rows})
    (tmp_path / "data").unlink()
    np.testing.assert_array_equal(picked, values)
    np.testing.assert_allclose(scores[:, rows], values @ values.T, atol=1e-2)
    assert np.count_nonzero(scores) == 9
