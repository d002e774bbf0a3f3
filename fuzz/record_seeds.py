"""Usage: record_seeds FOLDER, from the root of the repository.

Runs the operators' tests, and keeps the models and inputs that they try as seeds for the model
fuzzer. They have what ONNX's test data lacks: other domains, constant weights and fused patterns.
"""

import hashlib
import math
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

import ortolan

TESTS = [
    "tests/operators",
    "tests/tuned",
    "tests/conformance/files_test.py",
    "tests/conformance/rewrites_test.py",
    "tests/conformance/random_graphs_test.py",
]
LARGEST_SEED = 24_000
# A tensor of more elements is described rather than stored.
LARGEST_STORED = 1500
LARGEST_DESCRIBED = 100_000
# How many seeds may have the same operators, modes, types and ranks.
MOST_ALIKE = 2
# Bits of `model_version`: see Trial in model_fuzzer.cc.
ON_REFERENCE = 1
BFLOAT16 = 1 << 5
THREADS = 1 << 8


def kind_of(graph: onnx.GraphProto) -> str:
    nodes = [
        (node.op_type, len(node.input), [(each.name, each.s) for each in node.attribute])
        for node in graph.node
    ]
    tensors = [(each.data_type, len(each.dims)) for each in graph.initializer]
    return str((nodes, tensors, [each.name for each in graph.input]))


def embed(graph: onnx.GraphProto, feed: dict[str, Any]) -> None:
    """Makes the feed part of the graph, and the graph small. The fuzzer fills what is left out."""
    for tensor in list(graph.initializer):
        if math.prod(tensor.dims) > LARGEST_STORED and tensor.raw_data:
            value = numpy_helper.from_array(numpy_helper.to_array(tensor).ravel()[:1])
            sizes = f"{tensor.name}_sizes"
            graph.node.append(
                helper.make_node("ConstantOfShape", [sizes], [tensor.name], value=value)
            )
            tensor.CopyFrom(numpy_helper.from_array(np.array(tensor.dims), sizes))
    for each in graph.input:
        array = feed.get(each.name)
        if not isinstance(array, np.ndarray) or not each.type.HasField("tensor_type"):
            continue
        declared = each.type.tensor_type
        if array.size > LARGEST_STORED:
            each.type.CopyFrom(helper.make_tensor_type_proto(declared.elem_type, array.shape))
        else:
            declared.shape.SetInParent()
            graph.initializer.append(numpy_helper.from_array(array, each.name))


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kinds: Counter[tuple[str, int]] = Counter()
        self.seen: set[bytes] = set()

    def record(self, session: ortolan.InferenceSession, feed: dict[str, Any]) -> None:
        content = session._source.content
        if content is None or any(
            isinstance(each, np.ndarray) and each.size > LARGEST_DESCRIBED for each in feed.values()
        ):
            return
        try:
            model = onnx.load_from_string(content)
            embed(model.graph, feed)
        except (DecodeError, NotImplementedError, TypeError, ValueError):
            return  # A test of bad input.
        on_reference = session.backend == "reference"
        precision = session._sess_options._config.get("ortolan.precision")
        model.model_version = ON_REFERENCE * on_reference + BFLOAT16 * (precision == "bf16")
        digest = hashlib.sha1(model.SerializeToString()).digest()
        kind = kind_of(model.graph), model.model_version
        if digest in self.seen or self.kinds[kind] == MOST_ALIKE or model.ByteSize() > LARGEST_SEED:
            return
        self.seen.add(digest)
        self.kinds[kind] += 1
        model.model_version += THREADS * (digest[0] % 8 == 0)
        (self.folder / digest.hex()).write_bytes(model.SerializeToString())


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(folder)
    run = ortolan.InferenceSession.run

    def recording_run(session: Any, names: Any, feed: Any, *others: Any) -> Any:
        recorder.record(session, feed)
        return run(session, names, feed, *others)

    sys.path.append(str(Path.cwd()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ortolan.InferenceSession, "run", recording_run)
        return pytest.main(["-q", *TESTS])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
