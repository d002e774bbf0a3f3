"""Archives seeds for the model fuzzer: ONNX's test models, and the other forms of a file."""

import io
import os
import sys
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

LARGEST = 6000
# Bits of `model_version`: see Trial in model_fuzzer.cc.
THROUGH_FILES = 1 << 11

HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
FUNCTIONS = """
    g (float[N] x, bool go) => (float[N] y) <float[1] one = {1}> {
        a = local.twice<slope = 0.5>(x)
        y = local.choose<branch = t () => (float[N] r) { r = Neg(v) }>(go, a)
    }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    twice <slope> (v) => (w) { u = local.leak<slope: float = @slope>(v) w = local.leak(u) }
    <domain: "local", opset_import: ["": 21]>
    leak <slope: float = 0.1> (v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }
    <domain: "local", opset_import: ["": 21]>
    choose <branch> (go, v) => (w) {
        w = If<then_branch: graph = @branch, else_branch: graph = @branch>(go)
    }"""


def with_inputs(case: Path) -> onnx.ModelProto:
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    fed = [value for value in graph.input if value.name not in stored]
    for index, value in enumerate(fed):
        if value.type.HasField("tensor_type"):
            graph.initializer.append(onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb"))
            graph.initializer[-1].name = value.name
            # The first stays an input, or the whole model would fold into a constant.
            if index > 0:
                graph.input.remove(value)
            else:
                value.ClearField("type")
    for value in graph.output:
        value.ClearField("type")
    model.ir_version = max(model.ir_version, 4)
    return model


def stored_tensors() -> Iterator[onnx.TensorProto | onnx.SparseTensorProto]:
    """A tensor named "w", in each way that a file can hold one."""
    for element in helper.get_all_tensor_dtypes():
        dtype = helper.tensor_dtype_to_np_dtype(element)
        values = np.array(["a", "b", "c"]) if dtype.hasobject else np.ones(3).astype(dtype)
        yield helper.make_tensor("w", element, [3], values)
    external = onnx.TensorProto(name="w", data_type=1, dims=[3], data_location="EXTERNAL")
    for key, value in {"location": "data", "offset": "4", "length": "12"}.items():
        external.external_data.add(key=key, value=value)
    yield external
    pair = numpy_helper.from_array(np.ones(2, np.float32), "w")
    for indices in [1, 4], [[0, 1], [1, 1]]:
        yield helper.make_sparse_tensor(pair, numpy_helper.from_array(np.array(indices)), [2, 3])


def file_forms() -> Iterator[onnx.ModelProto]:
    yield onnx.parser.parse_model(HEADER + FUNCTIONS)
    for tensor in stored_tensors():
        model = onnx.parser.parse_model(HEADER + "g () => (y, z) { y = Identity(w) }")
        sparse = isinstance(tensor, onnx.SparseTensorProto)
        (model.graph.sparse_initializer if sparse else model.graph.initializer).append(tensor)
        attribute = {"sparse_value" if sparse else "value": tensor}
        model.graph.node.append(helper.make_node("Constant", [], ["z"], **attribute))
        helper.set_model_props(model, {"key": "value"})
        yield model


def seeds() -> Iterator[tuple[str, onnx.ModelProto]]:
    for path in sorted(Path(os.environ["ONNX_TEST_DATA_DIR"]).glob("*/*/model.onnx")):
        model = with_inputs(path.parent)
        model.model_version = zlib.crc32(path.parent.name.encode())
        yield path.parent.name, model
    for index, model in enumerate(file_forms()):
        for bits in 0, THROUGH_FILES:
            model.model_version = bits
            yield f"form_{index}_{bits}", model


def main(path: Path) -> None:
    with tarfile.open(path, "w") as archive:
        for name, model in seeds():
            entry = tarfile.TarInfo(name)
            entry.size = model.ByteSize()
            if entry.size <= LARGEST:
                archive.addfile(entry, io.BytesIO(model.SerializeToString()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
