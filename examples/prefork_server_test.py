import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import onnx

from python.tests import models

SIZE = 4096


def private_bytes(pid):
    usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * int(re.search(r"Private_Dirty: +(\d+)", usage)[1])


def connect(port):
    return HTTPConnection("127.0.0.1", port, timeout=60)


def post(connection, feed):
    connection.request("POST", "/", json.dumps(feed))
    return json.load(connection.getresponse())


def test_the_workers_share_one_model(tmp_path):
    onnx.save(models.dense(SIZE), tmp_path / "model.onnx")
    weights = models.weights(SIZE)
    x = np.ones((9, SIZE), np.float32)
    command = [
        sys.executable,
        "examples/prefork_server.py",
        tmp_path / "model.onnx",
        json.dumps({"x": x[:1].tolist()}),
    ]
    with subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().rpartition(":")[2])
            assert '"x"' in post(connect(port), {})["error"]
            # A worker waits on the idle connection, so the other must take the second.
            idle = connect(port)
            idle.connect()
            replies = [post(connection, {"x": x.tolist()}) for connection in (connect(port), idle)]
            assert len({server.pid, *(reply["worker"] for reply in replies)}) == 3
            for reply in replies:
                np.testing.assert_allclose(reply["outputs"][0], np.tanh(x @ weights), atol=1e-4)
                assert private_bytes(reply["worker"]) < weights.nbytes / 3
        finally:
            server.terminate()
