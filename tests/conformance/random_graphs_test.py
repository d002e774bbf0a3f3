"""The optimised default backend agrees with the unoptimised reference on random graphs.

RANDOM_GRAPH_SEEDS=1000:5000 tries other graphs.
"""

import os

import numpy as np
import onnx
import pytest

import ortolan
from tests.conformance.random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("RANDOM_GRAPH_SEEDS", "0:300").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_backends_agree(seed):
    model, feeds = random_graph(seed)
    plain, tuned = ortolan.SessionOptions(), ortolan.SessionOptions()
    plain.graph_optimization_level = ortolan.GraphOptimizationLevel.ORT_DISABLE_ALL
    tuned.intra_op_num_threads = 1 + seed % 3
    reference = ortolan.InferenceSession(model, plain, backend="reference")
    session = ortolan.InferenceSession(model, tuned, backend="onednn")
    wanted = [reference.run(None, feed) for feed in feeds]
    # The last run goes back to a plan whose memory others have used since.
    for feed, outputs in zip(feeds + feeds[:1], wanted + wanted[:1]):
        for name, actual, expected in zip(
            model.graph.output, session.run(None, feed), outputs, strict=True
        ):
            # A masked score is near the lowest float, and says nothing of the scale.
            scale = np.abs(expected[np.abs(expected) < 1e30]).max(initial=1)
            if actual.shape != expected.shape or not np.allclose(
                actual, expected, 1e-5, 1e-4 * scale
            ):
                print(
                    onnx.printer.to_text(model), {key: value.shape for key, value in feed.items()}
                )
                np.testing.assert_allclose(
                    actual, expected, 1e-5, 1e-4 * scale, err_msg=name.name, strict=True
                )
