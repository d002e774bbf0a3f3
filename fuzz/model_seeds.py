"""Archives seeds for the model fuzzer: ONNX's test models, their inputs as initializers."""

import io
import os
import sys
import tarfile
from pathlib import Path

import onnx

LARGEST = 6000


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


def main(archive: Path) -> None:
    with tarfile.open(archive, "w") as seeds:
        for path in sorted(Path(os.environ["ONNX_TEST_DATA_DIR"]).glob("*/*/model.onnx")):
            seed = with_inputs(path.parent).SerializeToString()
            entry = tarfile.TarInfo(path.parent.name)
            entry.size = len(seed)
            if entry.size <= LARGEST:
                seeds.addfile(entry, io.BytesIO(seed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
