"""The development environment has ONNX's test data and a working peer."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def test_peer_runs_a_case_of_the_standard():
    case = Path(os.environ["ONNX_TEST_DATA_DIR"]) / "node/test_relu"
    x, y = (
        onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / name))
        for name in ("input_0.pb", "output_0.pb")
    )
    session = onnxruntime.InferenceSession(case / "model.onnx")
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], y)
