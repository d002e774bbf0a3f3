"""What a model's file holds before any optimisation, read with the onnx package."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx


def read(path: Path) -> onnx.ModelProto:
    """Leaves external data where it is."""
    return onnx.load(path, format="protobuf", load_external_data=False)


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """With the nodes of their subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def _element_name(number: int) -> str:
    known = number in onnx.TensorProto.DataType.values()
    return str(onnx.TensorProto.DataType.Name(number)).lower() if known else str(number)


def _type_name(kind: onnx.TypeProto) -> str:
    match kind.WhichOneof("value"):
        case "tensor_type":
            return f"tensor({_element_name(kind.tensor_type.elem_type)})"
        case "sequence_type":
            return f"seq({_type_name(kind.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_name(kind.optional_type.elem_type)})"
        case "map_type":
            key = _element_name(kind.map_type.key_type)
            return f"map({key},{_type_name(kind.map_type.value_type)})"
        case other:
            return other or "unknown"


def _describe_value(value: onnx.ValueInfoProto) -> dict[str, Any]:
    tensor = value.type.tensor_type
    sizes = [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None
        for d in tensor.shape.dim
    ]
    return {
        "name": str(value.name),
        "type": _type_name(value.type),
        "shape": sizes if tensor.HasField("shape") else None,
    }


def describe(path: Path) -> dict[str, Any]:
    model = read(path)
    graph = model.graph
    nodes = all_nodes(
        [*graph.node, *(node for function in model.functions for node in function.node)]
    )
    operators = Counter(f"{node.domain}.{node.op_type}".removeprefix(".") for node in nodes)
    initializers = {tensor.name for tensor in graph.initializer}
    return {
        "producer": f"{model.producer_name} {model.producer_version}".strip(),
        "ir_version": model.ir_version,
        "opsets": {opset.domain or "ai.onnx": opset.version for opset in model.opset_import},
        "parameters": sum(math.prod(tensor.dims) for tensor in graph.initializer),
        "inputs": [
            _describe_value(value) for value in graph.input if value.name not in initializers
        ],
        "outputs": [_describe_value(value) for value in graph.output],
        "operators": dict(operators.most_common()),
    }
